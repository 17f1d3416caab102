openapi: 3.0.3
info:
  title: rollupd
  version: "1"
  description: >-
    Exact hour, day and month totals from a flow of events. Decimals are strings in plain notation
    with no trailing zeros. Times are RFC 3339, those of a series in its zone. Errors are RFC 9457
    problem details. A key with the `admin` scope may do everything. A call gets 400 for a parameter,
    body or member that is not described here, for a parameter that is empty, and for one that is
    repeated and is no array.
servers:
  - url: /
security:
  - key: []
  - {} # A server that has no key at all answers on loopback only.
tags:
  - name: Events
  - name: Totals
  - name: Series
  - name: Audits
  - name: Notifications
  - name: Keys
  - name: Operations

paths:
  /v1/events:
    post:
      operationId: ingest
      tags: [Events]
      summary: Send events
      description: >-
        Takes one event, an array, NDJSON, or CloudEvents 1.0 in the structured, batched or binary mode;
        with `Content-Encoding: gzip` too, up to 32 MiB once inflated. A repeat is accepted and not counted,
        so a request whose events carry timestamps is always safe to send again. Any reply other than 200,
        202 and 422 keeps nothing. Needs the `ingest` scope.
      parameters:
        - name: wait
          in: query
          description: >-
            With `true`, answer once queries show the events. With `saved`, answer once SQL holds them too,
            so that they outlive the node's disk. After 20 seconds the reply is 202 instead.
          schema: {type: string, enum: ["true", "false", saved], default: "false"}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - $ref: "#/components/schemas/NewEvent"
                - {type: array, items: {$ref: "#/components/schemas/NewEvent"}}
                - {type: object, description: "The data of a CloudEvent in the binary mode, with ce-* headers."}
          application/x-ndjson: {schema: {type: string, description: One NewEvent to a line.}}
          application/cloudevents+json: {schema: {$ref: "#/components/schemas/CloudEvent"}}
          application/cloudevents-batch+json: {schema: {type: array, items: {$ref: "#/components/schemas/CloudEvent"}}}
      responses:
        "200":
          description: With `wait`, all are kept and queries show them. With `wait=saved`, SQL holds them.
          content:
            application/json: {schema: {$ref: "#/components/schemas/IngestReply"}}
        "202":
          description: All are kept.
          content:
            application/json: {schema: {$ref: "#/components/schemas/IngestReply"}}
        "422":
          description: Some were rejected. The others are kept.
          content:
            application/json: {schema: {$ref: "#/components/schemas/IngestReply"}}
        "429": {$ref: "#/components/responses/RetryLater"}
        "503": {$ref: "#/components/responses/RetryLater"}
        default: {$ref: "#/components/responses/Problem"}
    options:
      operationId: consentToWebhook
      tags: [Events]
      summary: Answer the CloudEvents webhook handshake
      description: Consents to any sender, whose deliveries still need a key. Needs no key.
      security: []
      parameters:
        - name: WebHook-Request-Origin
          in: header
          description: The sending system.
          schema: {type: string}
        - name: wait
          in: query
          description: As in the URL that the sender will post to.
          schema: {type: string, enum: ["true", "false", saved], default: "false"}
      responses:
        "200":
          description: The consent, if a sending system was named.
          headers:
            WebHook-Allowed-Origin: {description: The sending system., schema: {type: string}}
            WebHook-Allowed-Rate: {description: "Always `*`. A rate limit answers 429.", schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/series:
    get:
      operationId: listSeries
      tags: [Series]
      summary: List series
      description: Needs the `read` scope.
      parameters:
        - name: search
          in: query
          description: A part of the signCode or title, in any letter case.
          allowEmptyValue: true
          schema: {type: string}
        - name: limit
          in: query
          description: The most entries in a page.
          schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page, in signCode order.
          content:
            application/json: {schema: {$ref: "#/components/schemas/SeriesList"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/series/{signCode}:
    parameters:
      - $ref: "#/components/parameters/signCode"
    get:
      operationId: getSeries
      tags: [Series]
      summary: Read a series' definition and counters
      description: Needs the `read` scope.
      responses:
        "200":
          description: The series.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Series"}}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putSeries
      tags: [Series]
      summary: Define or change a series
      description: >-
        Members that are left out keep their values, and an empty one returns to its default. A change that
        would alter existing totals gets 409 unless `rebuild` is set. Needs the `admin` scope.
      parameters:
        - name: rebuild
          in: query
          description: Recompute the totals from the ledger while ingest goes on.
          schema: {type: boolean, default: false}
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/SeriesPatch"}}
      responses:
        "200":
          description: The series.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Series"}}
        "202":
          description: A rebuild has begun. Poll the series until `rebuild` is absent or has failed.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Series"}}
        "409": {$ref: "#/components/responses/Problem"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteSeries
      tags: [Series]
      summary: Remove a series with its events and totals
      description: Needs the `admin` scope.
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/series/{signCode}/preview:
    parameters:
      - $ref: "#/components/parameters/signCode"
    post:
      operationId: previewTransform
      tags: [Series]
      summary: Try a transform on the newest events
      description: Needs the `admin` scope.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/PreviewRequest"}}
      responses:
        "200":
          description: Each event with its result. Nothing is changed.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Preview"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/series/{signCode}/resume:
    parameters:
      - $ref: "#/components/parameters/signCode"
    post:
      operationId: resumeSeries
      tags: [Series]
      summary: Let a halted series go on
      description: >-
        Accepts a database that was rolled back as it now is. Needs the `admin` scope.
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/series/{signCode}/rollups:
    parameters:
      - $ref: "#/components/parameters/signCode"
    get:
      operationId: getRollups
      tags: [Totals]
      summary: Read totals
      description: >-
        Gives exactly the events of the range, in buckets, oldest first, up to 50,000 to a page. What no stored
        bucket can answer is folded from the events, up to 100 million of them. Needs the `read` scope.
      parameters:
        - name: granularity
          in: query
          description: Weeks start on Monday, unless there is an anchor. `all` gives one bucket.
          schema: {type: string, enum: [minute, 5m, 15m, hour, day, week, month, quarter, year, all], default: day}
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - name: timezone
          in: query
          description: The zone of the buckets, if not the series' own.
          schema: {type: string}
        - name: anchor
          in: query
          description: A local date and time at which a day, week, month, quarter and year start, such as 2025-01-31T06:00.
          schema: {type: string}
        - name: exact
          in: query
          description: Give percentiles exactly.
          schema: {type: boolean, default: false}
        - name: groupBy
          in: query
          description: Any fields, repeated or joined by commas.
          schema: {type: array, items: {type: string}}
        - $ref: "#/components/parameters/filter"
        - name: fill
          in: query
          description: Also give the buckets that have no events.
          schema: {type: boolean, default: false}
        - name: top
          in: query
          description: With `groupBy`, keep this many of the largest groups, and join the rest as `other`.
          schema: {type: integer, minimum: 1, maximum: 100}
        - $ref: "#/components/parameters/cursor"
        - name: format
          in: query
          description: CSV and NDJSON are streamed, and carry every page.
          schema: {type: string, enum: [json, csv, ndjson], default: json}
      responses:
        "200":
          description: The buckets.
          headers:
            Rollupd-Stale: {$ref: "#/components/headers/Stale"}
            Rollupd-Estimated: {description: 'In CSV and NDJSON, what "estimated" says in JSON.', schema: {type: boolean}}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Rollups"}}
            text/csv: {schema: {type: string}}
            application/x-ndjson: {schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/series/{signCode}/events:
    parameters:
      - $ref: "#/components/parameters/signCode"
    get:
      operationId: getEvents
      tags: [Events]
      summary: Look up or export events
      description: >-
        By `messageId` it gives every copy, newest first, and takes no range or filter. By time it gives
        the counted events. CSV and NDJSON give all counted events of the range, in no order, in a form
        that `rollupd import` reads. Needs the `read` scope.
      parameters:
        - name: messageId
          in: query
          description: Repeatable.
          schema: {type: array, items: {type: string}}
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/filter"
        - name: order
          in: query
          description: By event time.
          schema: {type: string, enum: [asc, desc], default: asc}
        - name: limit
          in: query
          description: The most entries in a page.
          schema: {type: integer, minimum: 1, maximum: 10000, default: 100}
        - $ref: "#/components/parameters/cursor"
        - name: format
          in: query
          description: CSV and NDJSON are streamed, and carry every page.
          schema: {type: string, enum: [json, csv, ndjson], default: json}
      responses:
        "200":
          description: The events.
          headers:
            Rollupd-Stale: {$ref: "#/components/headers/Stale"}
          content:
            application/json: {schema: {$ref: "#/components/schemas/EventList"}}
            text/csv: {schema: {type: string}}
            application/x-ndjson: {schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/series/{signCode}/rejects:
    parameters:
      - $ref: "#/components/parameters/signCode"
    get:
      operationId: listRejects
      tags: [Events]
      summary: List the events that could not be counted
      description: Needs the `read` scope.
      parameters:
        - name: limit
          in: query
          description: The most entries in a page.
          schema: {type: integer, minimum: 1, maximum: 10000, default: 100}
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page, oldest first.
          content:
            application/json: {schema: {$ref: "#/components/schemas/RejectList"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/series/{signCode}/rejects/retry:
    parameters:
      - $ref: "#/components/parameters/signCode"
    post:
      operationId: retryRejects
      tags: [Events]
      summary: Try rejected events again
      description: Needs the `admin` scope.
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/RetryRequest"}}
      responses:
        "200":
          description: How many were tried, and how many still fail.
          content:
            application/json: {schema: {$ref: "#/components/schemas/RetryReply"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/series/{signCode}/voids:
    parameters:
      - $ref: "#/components/parameters/signCode"
    post:
      operationId: voidEvents
      tags: [Events]
      summary: Take events out of every total
      description: >-
        Safe to repeat. A voided id stays taken. Needs the `admin` scope.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/VoidRequest"}}
      responses:
        "200":
          description: Queries show the voids.
          content:
            application/json: {schema: {$ref: "#/components/schemas/VoidReply"}}
        "202":
          description: The voids are kept, and still on their way.
          content:
            application/json: {schema: {$ref: "#/components/schemas/VoidReply"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/series/{signCode}/statements:
    parameters:
      - $ref: "#/components/parameters/signCode"
    post:
      operationId: issueStatement
      tags: [Totals]
      summary: Save a period's totals for good
      description: >-
        First waits for every event of the series that any node has accepted, and answers 409 if it cannot
        be sure of them. Needs the `admin` scope.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/StatementRequest"}}
      responses:
        "200":
          description: The same request was made before, and this is its statement.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Statement"}}
        "201":
          description: The new statement.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Statement"}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listStatements
      tags: [Totals]
      summary: List statements
      description: Needs the `read` scope.
      responses:
        "200":
          description: Newest first, without lines and adjustments.
          content:
            application/json: {schema: {$ref: "#/components/schemas/StatementList"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/series/{signCode}/statements/{id}:
    parameters:
      - $ref: "#/components/parameters/signCode"
      - {name: id, in: path, required: true, description: "A statement's id. That of a plain month is the month, such as 2024-10.", schema: {type: string}}
    get:
      operationId: getStatement
      tags: [Totals]
      summary: Read a statement
      description: Needs the `read` scope.
      parameters:
        - name: format
          in: query
          description: The form of the reply.
          schema: {type: string, enum: [json, csv], default: json}
      responses:
        "200":
          description: The statement, with the adjustments since.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Statement"}}
            text/csv: {schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/reconciliations:
    post:
      operationId: reconcile
      tags: [Audits]
      summary: Run an audit to its end
      description: >-
        Compares Redis and SQL with the ledger, and repairs them from it. Needs the `admin` scope.
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/ReconcileRequest"}}
      responses:
        "200":
          description: The report.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Reconciliation"}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listReconciliations
      tags: [Audits]
      summary: List the audits' reports
      description: Needs the `read` scope.
      responses:
        "200":
          description: Newest first.
          content:
            application/json: {schema: {$ref: "#/components/schemas/ReconciliationList"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/reconciliations/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      operationId: getReconciliation
      tags: [Audits]
      summary: Read an audit's report
      description: Needs the `read` scope.
      responses:
        "200":
          description: The report.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Reconciliation"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/plugins:
    get:
      operationId: listPlugins
      tags: [Series]
      summary: List aggregators
      description: Needs the `read` scope.
      responses:
        "200":
          description: The aggregators.
          content:
            application/json: {schema: {$ref: "#/components/schemas/PluginList"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/plugins/{name}:
    parameters:
      - $ref: "#/components/parameters/name"
    put:
      operationId: putPlugin
      tags: [Series]
      summary: Upload a WebAssembly aggregator
      description: Needs the `admin` scope.
      requestBody:
        required: true
        content:
          application/wasm: {schema: {type: string, format: binary}}
      responses:
        "200":
          description: The module is sound, and stored.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Plugin"}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deletePlugin
      tags: [Series]
      summary: Remove an aggregator
      description: Needs the `admin` scope.
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/alerts:
    post:
      operationId: createAlert
      tags: [Notifications]
      summary: Add an alert
      description: Needs the `admin` scope.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Alert"}}
      responses:
        "201":
          description: The alert, with its id.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Alert"}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listAlerts
      tags: [Notifications]
      summary: List alerts
      description: Needs the `read` scope.
      parameters:
        - name: signCode
          in: query
          description: Only those of this series.
          schema: {type: string}
      responses:
        "200":
          description: The alerts.
          content:
            application/json: {schema: {$ref: "#/components/schemas/AlertList"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/alerts/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    delete:
      operationId: deleteAlert
      tags: [Notifications]
      summary: Remove an alert
      description: Needs the `admin` scope.
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/webhooks:
    post:
      operationId: createWebhook
      tags: [Notifications]
      summary: Add a receiver
      description: >-
        It is sent each Notification by POST, signed as Standard Webhooks. Needs the `admin` scope.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Webhook"}}
      responses:
        "201":
          description: The webhook, with its secret.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Webhook"}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listWebhooks
      tags: [Notifications]
      summary: List receivers
      description: Needs the `admin` scope.
      responses:
        "200":
          description: The webhooks, without their secrets.
          content:
            application/json: {schema: {$ref: "#/components/schemas/WebhookList"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/webhooks/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    delete:
      operationId: deleteWebhook
      tags: [Notifications]
      summary: Remove a receiver
      description: Needs the `admin` scope.
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/webhooks/{id}/deliveries:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      operationId: listDeliveries
      tags: [Notifications]
      summary: List a receiver's deliveries
      description: Needs the `admin` scope.
      parameters:
        - name: state
          in: query
          description: Only those in this state.
          schema: {type: string, enum: [pending, delivered, failed]}
        - name: before
          in: query
          description: Only those older than the delivery with this id.
          schema: {type: string}
        - name: limit
          in: query
          description: The most entries in a page.
          schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
      responses:
        "200":
          description: Newest first.
          content:
            application/json: {schema: {$ref: "#/components/schemas/DeliveryList"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/webhooks/{id}/deliveries/{delivery}/retry:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/delivery"
    post:
      operationId: retryDelivery
      tags: [Notifications]
      summary: Send a delivery again
      description: Needs the `admin` scope.
      responses:
        "202":
          description: It is due now.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Delivery"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys:
    post:
      operationId: createKey
      tags: [Keys]
      summary: Make an API key
      description: Needs the `admin` scope.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Key"}}
      responses:
        "201":
          description: The key, with its secret.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Key"}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listKeys
      tags: [Keys]
      summary: List API keys
      description: Needs the `admin` scope.
      responses:
        "200":
          description: The keys, without their secrets.
          content:
            application/json: {schema: {$ref: "#/components/schemas/KeyList"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    patch:
      operationId: updateKey
      tags: [Keys]
      summary: Change a key's name or rate limit
      description: Needs the `admin` scope.
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/KeyPatch"}}
      responses:
        "200":
          description: The key.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Key"}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: revokeKey
      tags: [Keys]
      summary: Revoke a key on every node
      description: Needs the `admin` scope.
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/status:
    get:
      operationId: getStatus
      tags: [Operations]
      summary: Read the backlog and the health of stores and nodes
      description: Needs the `read` scope.
      responses:
        "200":
          description: The status.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Status"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/nodes/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    delete:
      operationId: forgetNode
      tags: [Operations]
      summary: Take a vanished node off the status
      description: Needs the `admin` scope.
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/drain:
    post:
      operationId: drain
      tags: [Operations]
      summary: Stop ingest on this node
      description: >-
        Call it again to poll. Needs the `admin` scope.
      responses:
        "200":
          description: What the node's journal still holds.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Drain"}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: cancelDrain
      tags: [Operations]
      summary: Let this node take events again
      description: Needs the `admin` scope.
      responses:
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/backup:
    get:
      operationId: backup
      tags: [Operations]
      summary: Copy the embedded store
      description: Needs the `admin` scope.
      responses:
        "200":
          description: An SQLite database with every event accepted before the call.
          content:
            application/vnd.sqlite3: {schema: {type: string, format: binary}}
        default: {$ref: "#/components/responses/Problem"}
  /healthz:
    get:
      operationId: health
      tags: [Operations]
      summary: Ask whether the process is alive
      description: Needs no key.
      security: []
      responses:
        "200":
          description: It is.
          content:
            text/plain: {schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
  /readyz:
    get:
      operationId: ready
      tags: [Operations]
      summary: Ask whether the node should be sent traffic
      description: Needs no key.
      security: []
      responses:
        "200":
          description: It should.
          content:
            text/plain: {schema: {type: string}}
        "503": {$ref: "#/components/responses/RetryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      operationId: metrics
      tags: [Operations]
      summary: Read the node's metrics
      description: Needs the `read` scope.
      responses:
        "200":
          description: Prometheus' text format.
          content:
            text/plain: {schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
  /openapi.yaml:
    get:
      operationId: describe
      tags: [Operations]
      summary: Read this description
      description: Needs no key.
      security: []
      responses:
        "200":
          description: OpenAPI 3.0.
          content:
            application/yaml: {schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
  /:
    get:
      operationId: page
      tags: [Operations]
      summary: Open the chart page
      description: Needs no key.
      security: []
      parameters:
        - name: view
          in: query
          description: The view to show, as parameters that only the page's scripts read.
          schema: {type: object, additionalProperties: true}
      responses:
        "200":
          description: The page.
          content:
            text/html: {schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
  /assets/{file}:
    parameters:
      - $ref: "#/components/parameters/file"
    get:
      operationId: asset
      tags: [Operations]
      summary: Read one of the page's files
      description: Needs no key.
      security: []
      responses:
        "200":
          description: The file.
          content:
            "*/*": {schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    key: {type: http, scheme: bearer}

  parameters:
    signCode:
      name: signCode
      in: path
      required: true
      description: The series. Write a slash in it as %2F.
      schema: {$ref: "#/components/schemas/SignCode"}
    id: {name: id, in: path, required: true, schema: {type: string}}
    delivery: {name: delivery, in: path, required: true, schema: {type: string}}
    name: {name: name, in: path, required: true, schema: {type: string}}
    file: {name: file, in: path, required: true, schema: {type: string}}
    from:
      name: from
      in: query
      description: The start of the range, as a timestamp, a date or a month in the series' zone.
      schema: {type: string}
    to:
      name: to
      in: query
      description: The end of the range, which is left out.
      schema: {type: string}
    filter:
      name: filter
      in: query
      description: >-
        `NAME:VALUE` for any field, or a bare `NAME` for events without it.
        Filters with the same name are alternatives.
      schema: {type: array, items: {type: string}}
    cursor:
      name: cursor
      in: query
      description: The `next` of the page before.
      allowEmptyValue: true
      schema: {type: string}

  headers:
    Stale:
      description: Set on CSV and NDJSON when Redis is down, and the reply comes from SQL.
      schema: {type: string}

  responses:
    Problem:
      description: The cause, and the way out.
      content:
        application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}
    RetryLater:
      description: Nothing was done. Try again later.
      headers:
        Retry-After: {required: true, description: Seconds to wait., schema: {type: integer}}
      content:
        application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}

  schemas:
    SignCode:
      type: string
      minLength: 1
      maxLength: 200
      description: Up to 200 bytes of UTF-8, without control characters or braces.
    Period: {type: string, pattern: '^\d{4}-\d\d$', example: 2024-10}
    Decimal: {type: string, pattern: '^-?(0|[1-9]\d*)(\.\d*[1-9])?$', example: "12.5"}
    Statistic:
      type: string
      nullable: true
      pattern: '^-?(0|[1-9]\d*)(\.\d*[1-9])?$'
      description: A decimal, or null where the events have none, such as the minimum of no events.
    Group:
      type: object
      description: Each grouped field's value as text. A missing field is null.
      additionalProperties: {type: string, nullable: true}
    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        field: {type: string, description: The parameter or member at fault.}
    NewEvent:
      type: object
      description: Up to 64 KiB. Other members are kept with the event, for grouping and transforms.
      required: [messageId, signCode]
      additionalProperties: true
      properties:
        messageId: {oneOf: [{type: string}, {type: integer}], description: Up to 255 bytes. The first copy counted wins.}
        signCode: {$ref: "#/components/schemas/SignCode"}
        value: {anyOf: [{type: number}, {type: string}], description: Exact to 20 digits before the point and 30 after.}
        timestamp: {anyOf: [{type: number}, {type: string}], description: "Epoch seconds, ms, µs or ns, or RFC 3339. Absent means now or, in a revision, the time of the copy that it replaces."}
        revision: {type: integer, format: int64, minimum: 0, description: A higher one replaces the counted event with this messageId.}
        logicType: {type: string, description: "An operation such as subtract, or the series' own type."}
        transferFunction: {type: string, description: An expression that gives the value to count.}
    CloudEvent:
      type: object
      required: [specversion, id, source, type]
      additionalProperties: true
      properties:
        specversion: {type: string, enum: ["1.0"]}
        id: {type: string, description: "The messageId is the source, a space and the id."}
        source: {type: string}
        type: {$ref: "#/components/schemas/SignCode"}
        time: {type: string, format: date-time}
        subject: {type: string, description: Becomes a field.}
        data: {type: object, description: "Its member value is the value, and the others are fields."}
    IngestReply:
      type: object
      required: [accepted]
      properties:
        accepted: {type: integer, format: int64}
        rejected: {type: array, items: {$ref: "#/components/schemas/Rejection"}}
        saved: {type: boolean, description: "Only in a 422 to `wait=saved`: SQL holds the accepted events."}
    Rejection:
      type: object
      required: [index, error]
      properties:
        index: {type: integer, format: int64, description: "The position in the request, from 0."}
        messageId: {type: string}
        field: {type: string}
        error: {type: string}
    SeriesPatch:
      type: object
      properties:
        title: {type: string}
        unit: {type: string}
        timezone: {type: string, description: "An IANA name, such as Europe/Berlin."}
        logicType: {type: string, description: "sum, count, min, max, avg, first, last, product, increase, unique, p50, p90, p95, p99 or plugin:NAME."}
        transferFunction: {type: string}
        groupBy: {type: array, items: {type: string}, description: "Field names, dotted for nested ones."}
        uniqueField: {type: string}
        timeShift: {type: string, description: "A duration such as -10m, added to each timestamp."}
        anchor: {type: string, description: "A local date and time on a whole hour, at which its days and months start."}
        slice: {type: string, description: How long to gather events before counting.}
        dedupWindow: {type: string, description: "How long a messageId is a repeat whatever its timestamp. Without one, for good."}
        rateLimit: {type: number, description: Events a second on each node.}
    Series:
      type: object
      required: [signCode, timezone, logicType, counted, duplicates, rejected, voided, revised]
      properties:
        signCode: {$ref: "#/components/schemas/SignCode"}
        title: {type: string}
        unit: {type: string}
        timezone: {type: string}
        logicType: {type: string}
        transferFunction: {type: string}
        groupBy: {type: array, items: {type: string}}
        uniqueField: {type: string}
        timeShift: {type: string}
        anchor: {type: string}
        slice: {type: string}
        dedupWindow: {type: string}
        rateLimit: {type: number}
        counted: {type: integer, format: int64, description: The events now in the totals.}
        duplicates: {type: integer, format: int64}
        rejected: {type: integer, format: int64}
        voided: {type: integer, format: int64}
        revised: {type: integer, format: int64}
        firstEventAt: {type: string, format: date-time}
        lastEventAt: {type: string, format: date-time}
        lastArrivalAt: {type: string, format: date-time}
        rebuild: {$ref: "#/components/schemas/Rebuild"}
        halted: {type: string, description: Why the series waits for an operator.}
        stale: {type: boolean, description: "Redis is down, and the counters come from SQL."}
    Rebuild:
      type: object
      required: [state, done, total]
      properties:
        state: {type: string, enum: [running, failed]}
        done: {type: integer, format: int64}
        total: {type: integer, format: int64}
        error: {type: string}
    SeriesList:
      type: object
      required: [series, total]
      properties:
        series: {type: array, items: {$ref: "#/components/schemas/Series"}}
        total: {type: integer, format: int64, description: The matches on all pages.}
        next: {type: string}
    PreviewRequest:
      type: object
      required: [transferFunction]
      properties:
        transferFunction: {type: string}
    Preview:
      type: object
      required: [events]
      properties:
        events: {type: array, items: {$ref: "#/components/schemas/PreviewRow"}}
    PreviewRow:
      type: object
      required: [event]
      properties:
        event: {$ref: "#/components/schemas/Event"}
        result: {$ref: "#/components/schemas/Decimal"}
        error: {type: string}
    Plugin:
      type: object
      required: [name, sha256, bytes, uploadedAt]
      properties:
        name: {type: string}
        sha256: {type: string}
        bytes: {type: integer, format: int64}
        uploadedAt: {type: string, format: date-time}
    PluginList:
      type: object
      required: [plugins]
      properties:
        plugins: {type: array, items: {$ref: "#/components/schemas/Plugin"}}
    Stats:
      type: object
      description: The series' logicType picks the value.
      required: [value, count, sum, min, max, avg, first, last]
      properties:
        value: {$ref: "#/components/schemas/Statistic"}
        count: {type: integer, format: int64}
        sum: {$ref: "#/components/schemas/Decimal"}
        min: {$ref: "#/components/schemas/Statistic"}
        max: {$ref: "#/components/schemas/Statistic"}
        avg: {$ref: "#/components/schemas/Statistic"}
        first: {$ref: "#/components/schemas/Statistic"}
        last: {$ref: "#/components/schemas/Statistic"}
    Bucket:
      allOf:
        - $ref: "#/components/schemas/Stats"
        - type: object
          required: [start, end]
          properties:
            start: {type: string, format: date-time}
            end: {type: string, format: date-time}
            partial: {type: boolean, description: "An end of the range cuts the bucket, and is its start or end."}
            group: {$ref: "#/components/schemas/Group"}
            other: {type: boolean, description: It stands for all groups outside the top ones.}
    Rollups:
      type: object
      description: The total covers the whole filtered range, on every page.
      required: [signCode, granularity, timezone, logicType, buckets, total]
      properties:
        signCode: {$ref: "#/components/schemas/SignCode"}
        granularity: {type: string}
        timezone: {type: string}
        logicType: {type: string}
        buckets: {type: array, items: {$ref: "#/components/schemas/Bucket"}}
        total: {$ref: "#/components/schemas/Stats"}
        next: {type: string}
        estimated: {type: boolean, description: The values are percentiles to within 1%.}
        stale: {type: boolean, description: "Redis is down, and the reply comes from SQL."}
    Event:
      type: object
      required: [messageId, signCode, timestamp, arrivedAt, state]
      properties:
        messageId: {type: string}
        signCode: {$ref: "#/components/schemas/SignCode"}
        value: {type: string, description: As it was received.}
        timestamp: {type: string, format: date-time}
        revision: {type: integer, format: int64}
        fields: {type: object}
        arrivedAt: {type: string, format: date-time}
        counted: {$ref: "#/components/schemas/Decimal"}
        state: {type: string, enum: [counted, voided, revised]}
        voidReason: {type: string}
    EventList:
      type: object
      required: [events]
      properties:
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        next: {type: string}
        stale: {type: boolean, description: "Redis is down, and the reply comes from SQL."}
    Reject:
      type: object
      required: [id, error, arrivedAt]
      properties:
        id: {type: integer, format: int64}
        messageId: {type: string}
        error: {type: string}
        arrivedAt: {type: string, format: date-time}
        event: {type: object, description: As it would be posted. Absent if the entry was lost.}
    RejectList:
      type: object
      required: [rejects]
      properties:
        rejects: {type: array, items: {$ref: "#/components/schemas/Reject"}}
        next: {type: string}
    RetryRequest:
      type: object
      properties:
        ids: {type: array, items: {type: integer, format: int64}, description: None means all.}
    RetryReply:
      type: object
      required: [retried, rejected]
      properties:
        retried: {type: integer, format: int64}
        rejected: {type: integer, format: int64}
    VoidRequest:
      type: object
      required: [messageIds, reason]
      properties:
        messageIds: {type: array, maxItems: 10000, items: {type: string}}
        reason: {type: string}
    VoidReply:
      type: object
      required: [voided, alreadyVoided]
      properties:
        voided: {type: integer, format: int64}
        alreadyVoided: {type: integer, format: int64}
        notFound: {type: array, items: {type: string}}
    StatementRequest:
      type: object
      description: It has either a period, or from and to.
      properties:
        period: {$ref: "#/components/schemas/Period"}
        from: {type: string, description: As in a query.}
        to: {type: string}
        filter: {type: array, items: {type: string}, description: Terms as in a query.}
        groupBy: {type: array, items: {type: string}, description: "The fields of the lines. Without it, the series' own."}
    Statement:
      type: object
      required: [id, signCode, timezone, logicType, issuedAt, total, lines, adjustments]
      properties:
        id: {type: string}
        from: {type: string, format: date-time}
        to: {type: string, format: date-time}
        filter: {type: array, items: {type: string}}
        groupBy: {type: array, items: {type: string}}
        estimated: {type: boolean, description: "Its percentiles are estimates, since 0.1.0 issued it."}
        signCode: {$ref: "#/components/schemas/SignCode"}
        period: {$ref: "#/components/schemas/Period"}
        timezone: {type: string}
        logicType: {type: string}
        unit: {type: string}
        issuedAt: {type: string, format: date-time}
        total: {$ref: "#/components/schemas/Stats"}
        lines: {type: array, nullable: true, items: {$ref: "#/components/schemas/StatementLine"}}
        rejects: {type: integer, format: int64, description: The series' rejects that waited when it was issued. Absent if not known.}
        adjustments: {type: array, nullable: true, items: {$ref: "#/components/schemas/Adjustment"}}
        uncountable: {type: integer, format: int64, description: Events of the month that the statement's definition cannot evaluate. They are in no adjustment.}
    StatementLine:
      allOf:
        - $ref: "#/components/schemas/Stats"
        - type: object
          properties:
            group: {$ref: "#/components/schemas/Group"}
    Adjustment:
      type: object
      description: Today's figure under the statement's own definition, less the statement's. The one with no group is for the total.
      required: [value, count, sum]
      properties:
        group: {$ref: "#/components/schemas/Group"}
        value: {$ref: "#/components/schemas/Decimal"}
        count: {type: integer, format: int64}
        sum: {$ref: "#/components/schemas/Decimal"}
    StatementList:
      type: object
      required: [statements]
      properties:
        statements: {type: array, items: {$ref: "#/components/schemas/Statement"}}
    ReconcileRequest:
      type: object
      properties:
        signCode: {$ref: "#/components/schemas/SignCode"}
        from: {type: string}
        to: {type: string}
        dryRun: {type: boolean, description: Repair nothing.}
    Reconciliation:
      type: object
      required: [id, trigger, dryRun, startedAt, finishedAt, series, events, buckets, found, repaired, differences]
      properties:
        id: {type: integer, format: int64}
        trigger: {type: string, enum: [schedule, request, statement]}
        signCode: {$ref: "#/components/schemas/SignCode"}
        dryRun: {type: boolean}
        startedAt: {type: string, format: date-time}
        finishedAt: {type: string, format: date-time}
        series: {type: integer, format: int64}
        events: {type: integer, format: int64}
        buckets: {type: integer, format: int64}
        found: {type: integer, format: int64, description: "All differences, of which the first thousand are listed."}
        repaired: {type: integer, format: int64}
        differences: {type: array, items: {$ref: "#/components/schemas/Difference"}}
    Difference:
      type: object
      required: [signCode, store, kind, detail, repaired]
      properties:
        signCode: {$ref: "#/components/schemas/SignCode"}
        store: {type: string, enum: [redis, sql, ledger]}
        kind: {type: string, enum: [changed, missing, extra, damaged, unchecked]}
        granularity: {type: string}
        bucket: {type: string}
        group: {$ref: "#/components/schemas/Group"}
        detail: {type: string}
        repaired: {type: boolean}
    ReconciliationList:
      type: object
      required: [reconciliations]
      properties:
        reconciliations: {type: array, items: {$ref: "#/components/schemas/Reconciliation"}}
    Alert:
      type: object
      description: Sets one of above, below and silentFor.
      required: [signCode]
      properties:
        id: {type: string, readOnly: true}
        signCode: {$ref: "#/components/schemas/SignCode"}
        granularity: {type: string, enum: [hour, day, month]}
        above: {type: string, description: A decimal.}
        below: {type: string, description: A decimal.}
        perGroup: {type: boolean, description: Test each group's bucket in place of the series' own.}
        group: {$ref: "#/components/schemas/Group"}
        silentFor: {type: string, description: A duration such as 30m.}
        lastFiredAt: {type: string, format: date-time, readOnly: true}
    AlertList:
      type: object
      required: [alerts]
      properties:
        alerts: {type: array, items: {$ref: "#/components/schemas/Alert"}}
    Webhook:
      type: object
      required: [url]
      properties:
        id: {type: string, readOnly: true}
        url: {type: string}
        types: {type: array, items: {type: string, enum: [alert.fired, audit.differences, statement.issued]}, description: None means all.}
        secret: {type: string, description: Signs deliveries. Shown only on creation.}
    WebhookList:
      type: object
      required: [webhooks]
      properties:
        webhooks: {type: array, items: {$ref: "#/components/schemas/Webhook"}}
    Delivery:
      type: object
      required: [id, type, state, attempts, createdAt, payload]
      properties:
        id: {type: string}
        type: {type: string}
        state: {type: string, enum: [pending, delivered, failed]}
        attempts: {type: integer, format: int64}
        createdAt: {type: string, format: date-time}
        nextAttemptAt: {type: string, format: date-time}
        lastError: {type: string}
        payload: {$ref: "#/components/schemas/Notification"}
    DeliveryList:
      type: object
      required: [deliveries]
      properties:
        deliveries: {type: array, items: {$ref: "#/components/schemas/Delivery"}}
    Notification:
      type: object
      required: [type, timestamp, data]
      properties:
        type: {type: string, enum: [alert.fired, audit.differences, statement.issued]}
        timestamp: {type: string, format: date-time}
        data: {anyOf: [{$ref: "#/components/schemas/AlertNotice"}, {$ref: "#/components/schemas/Reconciliation"}, {$ref: "#/components/schemas/Statement"}]}
    AlertNotice:
      type: object
      required: [alert, signCode]
      properties:
        alert: {$ref: "#/components/schemas/Alert"}
        signCode: {$ref: "#/components/schemas/SignCode"}
        bucket: {type: string}
        start: {type: string, format: date-time}
        end: {type: string, format: date-time}
        group: {$ref: "#/components/schemas/Group"}
        value: {$ref: "#/components/schemas/Decimal"}
        lastArrivalAt: {type: string, format: date-time}
    Key:
      type: object
      required: [scope]
      properties:
        id: {type: string, readOnly: true}
        name: {type: string}
        scope: {type: string, enum: [ingest, read, admin]}
        prefixes: {type: array, items: {type: string}, description: Limits the key to signCodes that start with one of them.}
        rateLimit: {type: number, description: Events a second on each node.}
        createdAt: {type: string, format: date-time, readOnly: true}
        key: {type: string, readOnly: true, description: The bearer token. Shown only on creation.}
    KeyPatch:
      type: object
      properties:
        name: {type: string}
        rateLimit: {type: number}
    KeyList:
      type: object
      required: [keys]
      properties:
        keys: {type: array, items: {$ref: "#/components/schemas/Key"}}
    Status:
      type: object
      required: [version, backlog, unsaved, unpublished, drained, series, stores, nodes, hot, problems]
      properties:
        version: {type: string}
        zoneRules: {type: string, description: The version of the time zone rules that all nodes use.}
        backlog: {type: integer, format: int64, description: Events accepted and not yet counted.}
        unsaved: {type: integer, format: int64, description: Events counted and not yet in SQL.}
        unpublished: {type: integer, format: int64, description: Changed rows that the table group_rollups does not have yet.}
        drained: {type: boolean, description: "All three are zero, and every store and node has said so."}
        series: {type: integer, format: int64}
        stores: {$ref: "#/components/schemas/Stores"}
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        hot: {type: array, items: {$ref: "#/components/schemas/HotSeries"}}
        indexing: {type: array, items: {$ref: "#/components/schemas/Indexing"}}
        problems: {type: array, items: {type: string}}
    Stores:
      type: object
      required: [redis, sql]
      properties:
        redis: {$ref: "#/components/schemas/Store"}
        sql: {$ref: "#/components/schemas/Store"}
    Store:
      type: object
      required: [kind, up]
      properties:
        kind: {type: string, enum: [embedded, redis, cluster, sentinel, sqlite, mysql]}
        up: {type: boolean}
        error: {type: string}
    Node:
      type: object
      required: [id, host, version, roles, state, working, startedAt, seenAt, backlog, journalEvents, journalBytes]
      properties:
        id: {type: string}
        host: {type: string, description: Empty for a key with prefixes.}
        version: {type: string}
        roles: {type: array, items: {type: string}}
        state: {type: string, enum: [alive, draining, stopped, vanished]}
        working: {type: boolean, description: It runs a worker now.}
        cutOff: {type: boolean, description: "It has lost Redis, and sends its events through SQL."}
        standIn: {type: boolean, description: "It counts for all nodes, in an embedded Redis."}
        startedAt: {type: string, format: date-time}
        seenAt: {type: string, format: date-time}
        backlog: {type: integer, format: int64}
        journalEvents: {type: integer, format: int64}
        journalBytes: {type: integer, format: int64}
    HotSeries:
      type: object
      required: [signCode, backlog]
      properties:
        signCode: {$ref: "#/components/schemas/SignCode"}
        backlog: {type: integer, format: int64}
    Indexing:
      type: object
      description: A series that waits to count until the ids of its ledger are indexed, as after an upgrade.
      required: [signCode, done, total]
      properties:
        signCode: {$ref: "#/components/schemas/SignCode"}
        done: {type: integer, format: int64}
        total: {type: integer, format: int64}
    Drain:
      type: object
      required: [journalEvents]
      properties:
        journalEvents: {type: integer, format: int64}
