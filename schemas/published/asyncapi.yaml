asyncapi: 3.0.0
info:
  title: driftnest
  version: 0.1.0
  description: 'Outputs keep their input''s partition number, and are written in transactions:
    read them with isolation.level=read_committed. Later versions may add fields.'
defaultContentType: application/json
channels:
  points:
    address: '{topic}'
    description: Your points.
    parameters:
      topic:
        description: The topic setting.
    messages:
      Point:
        $ref: '#/components/messages/Point'
  assignments:
    address: '{app}.assignments'
    description: One record for each accepted point.
    parameters:
      app:
        description: The app setting.
        default: driftnest
    messages:
      Assignment:
        $ref: '#/components/messages/Assignment'
  clusters:
    address: '{app}.clusters'
    description: Each step in a cluster's life.
    parameters:
      app:
        description: The app setting.
        default: driftnest
    messages:
      ClusterEvent:
        $ref: '#/components/messages/ClusterEvent'
  drift:
    address: '{app}.drift'
    description: Drift, and gaps in the data.
    parameters:
      app:
        description: The app setting.
        default: driftnest
    messages:
      DriftEvent:
        $ref: '#/components/messages/DriftEvent'
  catalog:
    address: '{app}.catalog'
    description: 'Compacted: what each cluster id means now.'
    parameters:
      app:
        description: The app setting.
        default: driftnest
    messages:
      CatalogEntry:
        $ref: '#/components/messages/CatalogEntry'
  dead-letters:
    address: '{app}.dead-letters'
    description: Each rejected record, as it came.
    parameters:
      app:
        description: The app setting.
        default: driftnest
    messages:
      DeadLetter:
        $ref: '#/components/messages/DeadLetter'
operations:
  points:
    action: receive
    channel:
      $ref: '#/channels/points'
  assignments:
    action: send
    channel:
      $ref: '#/channels/assignments'
  clusters:
    action: send
    channel:
      $ref: '#/channels/clusters'
  drift:
    action: send
    channel:
      $ref: '#/channels/drift'
  catalog:
    action: send
    channel:
      $ref: '#/channels/catalog'
  dead-letters:
    action: send
    channel:
      $ref: '#/channels/dead-letters'
components:
  messages:
    Point:
      name: Point
      payload:
        $ref: '#/components/schemas/Point'
      bindings:
        kafka:
          key:
            type:
            - string
            - 'null'
            description: Optional, unless each key has a model.
    Assignment:
      name: Assignment
      headers:
        $ref: '#/components/schemas/AssignmentHeaders'
      payload:
        $ref: '#/components/schemas/Assignment'
      bindings:
        kafka:
          key:
            type:
            - string
            - 'null'
            description: The point's.
    ClusterEvent:
      name: ClusterEvent
      headers:
        $ref: '#/components/schemas/CloudEventHeaders'
      payload:
        $ref: '#/components/schemas/ClusterEvent'
      bindings:
        kafka:
          key:
            type:
            - string
            - 'null'
            description: That of the point that raised the event, or of the model
              if the event is about another key.
    DriftEvent:
      name: DriftEvent
      headers:
        $ref: '#/components/schemas/CloudEventHeaders'
      payload:
        $ref: '#/components/schemas/DriftEvent'
      bindings:
        kafka:
          key:
            type:
            - string
            - 'null'
            description: That of the point that raised the event, or of the model
              if the event is about another key.
    CatalogEntry:
      name: CatalogEntry
      headers:
        $ref: '#/components/schemas/CatalogHeaders'
      payload:
        $ref: '#/components/schemas/CatalogEntry'
      bindings:
        kafka:
          key:
            type:
            - string
            - 'null'
            description: model/generation/cluster
    DeadLetter:
      name: DeadLetter
      headers:
        $ref: '#/components/schemas/DeadLetterHeaders'
      contentType: application/octet-stream
      payload:
        type:
        - string
        - 'null'
        format: binary
      bindings:
        kafka:
          key:
            type:
            - string
            - 'null'
            description: The record's.
  schemas:
    Point:
      title: Point
      description: A point that needs no settings. Other fields are ignored.
      type: object
      properties:
        id:
          description: Copied to the assignment.
          anyOf:
          - type: string
          - type: number
          - type: 'null'
        time:
          description: ISO 8601, or a number since 1970 in s, ms, µs or ns.
          anyOf:
          - type: string
          - type: number
          - type: 'null'
        features:
          description: In your own units. null is missing. Only a category may be
            anything but a number.
          anyOf:
          - type: object
            additionalProperties:
              anyOf:
              - type: number
              - type: string
              - type: boolean
              - type: 'null'
          - type: array
            items:
              anyOf:
              - type: number
              - type: string
              - type: boolean
              - type: 'null'
      required:
      - features
    Assignment:
      title: Assignment
      description: The label that one point got when it arrived.
      type: object
      properties:
        model:
          description: topic/partition, or topic/partition/key.
          type: string
        generation:
          description: Rises when the model is started afresh.
          type: integer
        offset:
          description: Of the input record. In `run`, the data row's number, from
            0.
          type: integer
        topic:
          description: Of the input record. Earlier releases sent none.
          type: string
        partition:
          description: Of the input record. Earlier releases sent none.
          type: integer
        id:
          description: The point's own id.
          anyOf:
          - type: string
          - type: number
          - type: 'null'
        time:
          description: ISO 8601, UTC.
          anyOf:
          - type: string
          - type: 'null'
        cluster:
          description: null unless the status is member.
          anyOf:
          - type: integer
          - type: 'null'
        status:
          enum:
          - member
          - no_data
          - outlier
          - warming_up
        outlier_score:
          description: From 0 to 1, with 0.5 at a cluster's edge.
          anyOf:
          - type: number
          - type: 'null'
        name:
          description: The cluster's, if `driftnest name` has given it one.
          type: string
        muted:
          description: The point is in a span of `driftnest mute`, so it was only
            labelled.
          type: boolean
        missing:
          description: How many of the model's features the point lacks.
          type: integer
        late:
          description: The point was labelled, but not learned or judged.
          type: boolean
        unusual:
          description: What makes an outlier one, the farthest off first.
          type: array
          items:
            $ref: '#/components/schemas/UnusualFeature'
        element:
          description: 'With `each`: the point''s place in its record''s list, from
            0.'
          type: integer
        records:
          description: 'With `measure`: the offsets of its readings. `offset` is the
            first.'
          type: array
          items:
            type: integer
        partitions:
          description: 'In a regrouped topic: the partition of each of `records`.'
          type: array
          items:
            type: integer
        record:
          description: 'With `enrich`: the input record, as JSON.'
          anyOf:
          - type: object
          - type: 'null'
        headers:
          description: 'With `enrich`: that record''s headers.'
          type: array
          items:
            $ref: '#/components/schemas/RecordHeader'
        truncated:
          description: 'With `enrich`: the record and its headers were too large.'
          type: boolean
      required:
      - cluster
      - generation
      - id
      - model
      - offset
      - outlier_score
      - status
      - time
    RecordHeader:
      title: RecordHeader
      type: object
      properties:
        name:
          type: string
        value:
          description: As text. null if it has none, or is not UTF-8.
          anyOf:
          - type: string
          - type: 'null'
        base64:
          description: The bytes of a value that is not UTF-8.
          type: string
      required:
      - name
      - value
    UnusualFeature:
      title: UnusualFeature
      type: object
      properties:
        name:
          type: string
        value:
          type: number
        usual:
          description: At the centre of the nearest cluster.
          type: number
      required:
      - name
      - usual
      - value
    AssignmentHeaders:
      title: AssignmentHeaders
      type: object
      properties:
        driftnest.truncated:
          description: The key, or a dead letter's value or headers, was cut to fit.
          enum:
          - 'true'
      required: []
    ClusterEvent:
      title: ClusterEvent
      description: A step in the life of a cluster.
      type: object
      properties:
        model:
          description: topic/partition, or topic/partition/key.
          type: string
        generation:
          description: Rises when the model is started afresh.
          type: integer
        offset:
          description: Of the point that raised this.
          type: integer
        time:
          description: 'Of that point: ISO 8601, UTC.'
          anyOf:
          - type: string
          - type: 'null'
        event_id:
          description: Unique, and the same after any recovery.
          type: string
        summary:
          description: One sentence for a person on call.
          type: string
        cluster:
          description: Never given to another cluster in this model's generation.
          type: integer
        centre:
          description: In your units; null for a feature the cluster has not seen.
          type: object
          additionalProperties:
            anyOf:
            - type: number
            - type: 'null'
        spread:
          description: Standard deviations, in your units.
          type: object
          additionalProperties:
            anyOf:
            - type: number
            - type: 'null'
        size:
          description: Points in a period.
          type: integer
        description:
          description: What sets the cluster apart from the others.
          type: string
        name:
          description: If `driftnest name` has given it one.
          type: string
        type:
          enum:
          - cluster.created
          - cluster.expired
          - cluster.merged
          - cluster.moved
          - cluster.returned
          - cluster.split
        related:
          description: The ids it absorbed, or split from.
          type: array
          items:
            type: integer
      required:
      - centre
      - cluster
      - description
      - event_id
      - generation
      - model
      - offset
      - related
      - size
      - spread
      - summary
      - time
      - type
    CloudEventHeaders:
      title: CloudEventHeaders
      type: object
      properties:
        content-type:
          enum:
          - application/json
        ce_specversion:
          enum:
          - '1.0'
        ce_id:
          description: The event_id.
          type: string
        ce_source:
          description: /driftnest/ and the app's name.
          type: string
        ce_type:
          description: The event's type.
          type: string
        ce_subject:
          description: The model, with U+FFFD for each character that cannot be printed.
          type: string
        ce_time:
          description: The event's time, if it has one.
          type: string
        driftnest.truncated:
          description: The key, or a dead letter's value or headers, was cut to fit.
          enum:
          - 'true'
      required:
      - ce_id
      - ce_source
      - ce_specversion
      - ce_subject
      - ce_type
      - content-type
    DriftEvent:
      title: DriftEvent
      description: A step in an episode of drift, or in a gap in the data.
      type: object
      properties:
        model:
          description: topic/partition, or topic/partition/key.
          type: string
        generation:
          description: Rises when the model is started afresh.
          type: integer
        offset:
          description: Of the point that raised this.
          type: integer
        time:
          description: 'Of that point: ISO 8601, UTC.'
          anyOf:
          - type: string
          - type: 'null'
        event_id:
          description: Unique, and the same after any recovery.
          type: string
        summary:
          description: One sentence for a person on call.
          type: string
        type:
          enum:
          - data.gap
          - data.joined
          - data.overflow
          - data.restored
          - data.stuck
          - drift.suspected
          - drift.sustained
          - drift.temporary
        episode:
          description: Shared by a suspicion and its verdict, or by a gap and its
            end.
          type: string
        since_offset:
          description: Where the change or the gap began.
          type: integer
        since_time:
          description: 'When it began: ISO 8601, UTC.'
          anyOf:
          - type: string
          - type: 'null'
        causes:
          description: The kinds of change that were seen.
          type: array
          items:
            type: string
        severity:
          description: From the size of the change. Earlier releases sent none.
          enum:
          - high
          - low
          - medium
        clusters:
          description: The clusters that gained, lost or moved.
          type: array
          items:
            $ref: '#/components/schemas/ClusterChange'
        features:
          description: The most changed first, in your units.
          type: array
          items:
            $ref: '#/components/schemas/FeatureChange'
        neighbours:
          description: 'With `compare-keys`: the same features at the median of the
            other keys.'
          type: array
          items:
            $ref: '#/components/schemas/FeatureChange'
        feature:
          description: 'Data events: the feature, or null for the whole key.'
          anyOf:
          - type: string
          - type: 'null'
        reverts:
          description: The earlier sustained episode that this one undoes.
          type: string
      required:
      - causes
      - clusters
      - episode
      - event_id
      - features
      - generation
      - model
      - offset
      - since_offset
      - since_time
      - summary
      - time
      - type
    ClusterChange:
      title: ClusterChange
      type: object
      properties:
        cluster:
          type: integer
        change:
          enum:
          - gained
          - lost
          - moved
        share_before:
          type: number
        share_after:
          type: number
        name:
          type: string
      required:
      - change
      - cluster
      - share_after
      - share_before
    FeatureChange:
      title: FeatureChange
      type: object
      properties:
        name:
          type: string
        before:
          anyOf:
          - type: number
          - type: 'null'
        after:
          anyOf:
          - type: number
          - type: 'null'
      required:
      - after
      - before
      - name
    CatalogEntry:
      title: CatalogEntry
      description: What a cluster id means, as of an offset. Its key is model/generation/cluster.
      type: object
      properties:
        model:
          description: topic/partition, or topic/partition/key.
          type: string
        generation:
          description: Rises when the model is started afresh.
          type: integer
        offset:
          description: Of the point that raised this.
          type: integer
        time:
          description: 'Of that point: ISO 8601, UTC.'
          anyOf:
          - type: string
          - type: 'null'
        cluster:
          description: Never given to another cluster in this model's generation.
          type: integer
        centre:
          description: In your units; null for a feature the cluster has not seen.
          type: object
          additionalProperties:
            anyOf:
            - type: number
            - type: 'null'
        spread:
          description: Standard deviations, in your units.
          type: object
          additionalProperties:
            anyOf:
            - type: number
            - type: 'null'
        size:
          description: Points in a period.
          type: integer
        description:
          description: What sets the cluster apart from the others.
          type: string
        name:
          description: If `driftnest name` has given it one.
          type: string
        state:
          enum:
          - expired
          - live
          - merged
        merged_into:
          description: The id that absorbed it, while its state is merged.
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - centre
      - cluster
      - description
      - generation
      - merged_into
      - model
      - offset
      - size
      - spread
      - state
      - time
    CatalogHeaders:
      title: CatalogHeaders
      type: object
      properties:
        content-type:
          enum:
          - application/json
      required:
      - content-type
    DeadLetterHeaders:
      title: DeadLetterHeaders
      type: object
      properties:
        __connect.errors.topic:
          description: The topic that the record came from.
          type: string
        __connect.errors.partition:
          description: Its partition there, in decimal.
          type: string
        __connect.errors.offset:
          description: Its offset there, in decimal.
          type: string
        __connect.errors.connector.name:
          enum:
          - driftnest
        __connect.errors.stage:
          enum:
          - VALUE_CONVERTER
        __connect.errors.exception.class.name:
          description: Why it was rejected.
          enum:
          - bad_id
          - bad_key
          - bad_time
          - bad_value
          - tombstone
          - too_large
          - too_many_features
          - too_many_keys
          - undecodable
          - unknown_schema
          - wrong_length
          - wrong_shape
        __connect.errors.exception.message:
          description: What is wrong, and what to do.
          type: string
        driftnest.truncated:
          description: The key, or a dead letter's value or headers, was cut to fit.
          enum:
          - 'true'
      required:
      - __connect.errors.connector.name
      - __connect.errors.exception.class.name
      - __connect.errors.exception.message
      - __connect.errors.offset
      - __connect.errors.partition
      - __connect.errors.stage
      - __connect.errors.topic
