"""What happens to a point before it is clustered: its features are lined up, timed and scaled."""
