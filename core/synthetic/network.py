"""A simulated city with five air-quality stations, which share its weather and traffic.

Two things happen: smog raises the particles at every station for six days, and months later one
station's NO2 analyser begins to read double.
"""

import numpy as np

from driftnest.core.synthetic.air import WEEK, AirFeed, simulate_air, wander

STATIONS = ("Centre", "Harbour", "Park", "Ringroad", "Suburb")
HOURS = 30 * WEEK  # before anything happens to the single station's feed
SMOG = range(11 * WEEK + 30, 11 * WEEK + 30 + 6 * 24)  # in hours from the start
FAULTY_STATION, FAULT_START = "Harbour", 22 * WEEK + 57


def simulate_network(seed: int = 0) -> dict[str, AirFeed]:
    names, times, city = simulate_air(seed)
    random, feeds = np.random.default_rng([seed, 1]), {}
    city[SMOG.start : SMOG.stop, [names.index("PM2.5"), names.index("PM10")]] *= 5
    for station in STATIONS:
        local = np.column_stack([wander(random, 10, 0.1)[:HOURS] for _ in names])
        site = random.normal(0, 0.2, len(names))
        values = city[:HOURS] * np.exp(site + local + random.normal(0, 0.06, local.shape))
        if station == FAULTY_STATION:
            values[FAULT_START:, names.index("NO2")] *= 2
        feeds[station] = AirFeed(names, times[:HOURS], values.round(1))
    return feeds
