openapi: 3.0.3
info:
  title: inferplan
  version: "1"
  license: {name: Apache-2.0, url: "https://www.apache.org/licenses/LICENSE-2.0"}
  description: |
    Plans in Markov decision processes. Store a model, submit a job, then read its tables or ask it for actions.

    - Errors are `application/problem+json` (RFC 9457); `detail` names the place and the cause.
    - An unknown field or query parameter is refused by name.
    - Infinite numbers are the strings `"Infinity"` and `"-Infinity"`. NaN is never written.
    - States and actions are given by index or by name. Wherever a list by state or action is taken, so is an object keyed by name.
    - A server started with a token wants `Authorization: Bearer TOKEN` on `/v1` and `/metrics`.
servers:
  - url: /
security:
  - {}
  - token: []
tags:
  - {name: models}
  - {name: jobs}
  - {name: policies, description: Stable names for the policies of finished jobs.}
  - {name: storage}
  - {name: operations}

# How the command line and the dashboard show the members of these enumerations. A member needs no entry here to be offered.
# `takes` names the fields to ask for, `tables` says that a task gives some, and `lambda` is λ's default where that is not 1.
x-choices:
  Task:
    solve: {title: Solve, note: Find the best policy and its value., takes: [inference, method, lambda, tolerance, criterion, weights, constraints, tradeoff], tables: true}
    compare:
      title: Compare
      note: Solve by every kind of inference, and see what each promises and earns.
      takes: [method, lambda, temperature, tolerance, criterion, weights]
    evaluate: {title: Evaluate, note: Work out what a policy earns., takes: [policy, lambda, tolerance, criterion, weights], tables: true}
    simulate: {title: Simulate, note: Play episodes with a policy., takes: [policy, episodes, seed, criterion, weights], tables: true}
    fit: {title: Fit, note: Find the weights that best explain observed choices., takes: [observations, temperature, weights, stderr], tables: true}
  Inference:
    planning: {title: Planning, note: The best policy under the true dynamics., lambda: 0}
    maxent: {title: Max entropy, note: A soft policy that also values choice., takes: [temperature]}
    marginal: {title: Marginal, note: Sums over actions and outcomes alike.}
    marginal-uniform: {title: "Marginal, uniform", note: "The same, with a uniform action prior."}
    map: {title: MAP, note: The single best trajectory.}
    mmap: {title: Marginal MAP, note: The best fixed sequence of actions., lambda: 0}
  Criterion:
    total: {title: total reward}
    average: {title: average reward}
  Method: {}
  Status: {}
  StderrBy:
    hessian: {title: the Hessian}
    bhhh: {title: BHHH}
  Axes:
    sas: {title: "state, action, next"}
    ass: {title: "action, state, next"}
    ssa: {title: "state, next, action"}
  TabularTable:
    v: {title: V}
    q: {title: Q}
    policy: {title: Policy}
    action: {title: Action}
    occupancy: {title: Occupancy}
    pair_occupancy: {title: Occupancy}
    posterior: {title: Posterior, note: "These are not chances: the dynamics are tilted towards outcomes that pay well. Occupancy follows the true ones."}
    gain: {title: Gain}
    count: {title: Count, note: How often the log has each action in each state.}
    uncertainty: {title: Uncertainty, note: "Each pair's share of the variance of the return. More data would help most where it is greatest."}
    covariance: {title: Covariance}
    episodes: {title: Episodes}
  FactoredTable:
    q: {title: Q}
    policy: {title: Policy}
    marginals: {title: Variables}
    action_marginals: {title: Actions}
    forward_messages: {title: Forward}
    backward_messages: {title: Backward}
    index: {title: Index, note: "What each choice gains over leaving its part of a fleet alone. The policy fills the limits with the highest."}
    prices: {title: Prices, note: "What one more unit of each of a fleet's limits would be worth."}
    v: {title: V}
    action: {title: Action}
    occupancy: {title: Occupancy}
    gain: {title: Gain}
    q_by_state: {title: Q by state}
    policy_by_state: {title: Policy by state}

paths:
  /v1/models:
    post:
      operationId: createModel
      tags: [models]
      summary: Store a model
      description: |
        The body's form is known by its first bytes, and it may be gzipped. The query parameters serve bodies that are not JSON, and
        override the body's fields. One that takes a list takes JSON, values between commas, or one value each time it is repeated.
      parameters:
        - {name: kind, in: query, schema: {type: string}}
        - {name: name, in: query, schema: {type: string}}
        - {name: horizon, in: query, description: The number of decisions., schema: {type: string}}
        - {name: discount, in: query, schema: {type: string}}
        - {name: axes, in: query, description: "The order of a dense `P`'s axes: `sas`, `ass` or `ssa`.", schema: {type: string}}
        - {name: columns, in: query, description: "A table's own headers, as `state:segment,action:offer` or as JSON.", schema: {type: array, items: {type: string}}}
        - {name: features, in: query, description: "Further columns of the table, or RDDL fluents, as `spend,risk`.", schema: {type: array, items: {type: string}}}
        - {name: initial, in: query, description: "One state, or a distribution as JSON.", schema: {type: string}}
        - {name: end_states, in: query, description: States that end the episode., schema: {type: array, items: {type: string}}}
        - {name: states, in: query, description: A count or a list of names., schema: {type: array, items: {type: string}}}
        - {name: actions, in: query, description: A count or a list of names., schema: {type: array, items: {type: string}}}
        - {name: terminal_rewards, in: query, description: By state., schema: {type: array, items: {type: string}}}
        - {name: layout, in: query, description: A `Layout` as JSON., schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ModelSource"}
            example:
              kind: tabular
              discount: 0.9
              initial: working
              transitions:
                - {state: working, action: run, next_state: working, prob: 0.8, reward: 10}
                - {state: working, action: run, next_state: broken, prob: 0.2, reward: 10}
                - {state: broken, action: run, next_state: broken, prob: 1, reward: 0}
                - {state: broken, action: repair, next_state: working, prob: 1, reward: -15}
          text/csv:
            schema: {type: string, description: "The columns of a `Transition`, under a header row."}
          text/plain:
            schema: {type: string, description: One RDDL file that has both the domain and the instance.}
          application/zip:
            schema:
              type: string
              format: binary
              description: |
                A NumPy `.npz` with the fields of the `tabular` or `dense` kind as arrays, or one sparse row for each pair:
                `s_indices`, `a_indices`, `R`, and the CSR parts `data`, `indices`, `indptr`. `Q` and `beta` stand for `P` and `discount`.
          application/vnd.inferplan:
            schema: {type: string, format: binary, description: "The file of a model or of a job, with no query."}
          multipart/form-data:
            schema:
              type: object
              description: An RDDL pair, or one file that has both.
              properties:
                domain: {type: string, format: binary}
                instance: {type: string, format: binary}
      responses:
        "201":
          description: The model is stored.
          headers: {Location: {$ref: "#/components/headers/Location"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Model"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnknownEncoding"}
        "429": {$ref: "#/components/responses/Busy"}
        default: {$ref: "#/components/responses/Failure"}
    get:
      operationId: listModels
      tags: [models]
      summary: List models, newest first
      description: Listed models leave out `labels`, `variables`, `controls` and the `initial` fields.
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page.
          content: {application/json: {schema: {$ref: "#/components/schemas/ModelPage"}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/models/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getModel
      tags: [models]
      summary: Describe a model
      responses:
        "200":
          description: The model.
          content: {application/json: {schema: {$ref: "#/components/schemas/Model"}}}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteModel
      tags: [models]
      summary: Delete a model
      description: Its ended jobs keep working.
      responses:
        "204": {description: The model is gone.}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/models/{id}/file:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: saveModel
      tags: [models]
      summary: Download a model
      description: Any server takes the file as a model, and stores exactly this one.
      responses:
        "200": {$ref: "#/components/responses/File"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/models/{id}/step:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: step
      tags: [models]
      summary: Get the expected reward and the next-state distribution of one step
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/StepRequest"}}}
      responses:
        "200":
          description: The step.
          content: {application/json: {schema: {$ref: "#/components/schemas/Step"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/jobs:
    post:
      operationId: createJob
      tags: [jobs]
      summary: Submit a job
      parameters:
        - $ref: "#/components/parameters/wait"
        - name: Idempotency-Key
          in: header
          description: A repeat with the same key and body returns the first job. The same key with another body is refused with 409.
          schema: {type: string, maxLength: 255}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/JobRequest"}
            example: {model_id: the id of a stored model, inference: planning, horizon: 20}
      responses:
        "200":
          description: The job ended within `wait`. Its `status` says how.
          headers: {Location: {$ref: "#/components/headers/Location"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        "202":
          description: The job is queued or running.
          headers: {Location: {$ref: "#/components/headers/Location"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnknownEncoding"}
        "429": {$ref: "#/components/responses/Busy"}
        default: {$ref: "#/components/responses/Failure"}
    get:
      operationId: listJobs
      tags: [jobs]
      summary: List jobs, newest first
      description: Listed jobs leave out `progress.history`, `result.plan`, and all of a large `request`.
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - {name: status, in: query, schema: {$ref: "#/components/schemas/Status"}}
        - {name: model_id, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/labelFilter"
      responses:
        "200":
          description: One page.
          content: {application/json: {schema: {$ref: "#/components/schemas/JobPage"}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/jobs/import:
    post:
      operationId: importJob
      tags: [jobs]
      summary: Add a job from its file
      description: It gets a new id, and counts as having just ended. Its model is kept as an inline one is. The file may be gzipped.
      requestBody:
        required: true
        content: {application/vnd.inferplan: {schema: {type: string, format: binary}}}
      responses:
        "201":
          description: The job is stored.
          headers: {Location: {$ref: "#/components/headers/Location"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Busy"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/jobs/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getJob
      tags: [jobs]
      summary: Read a job, or wait for it to end
      parameters:
        - $ref: "#/components/parameters/wait"
        - {name: If-None-Match, in: header, schema: {type: string}}
      responses:
        "200":
          description: The job, ended or not.
          headers: {ETag: {schema: {type: string}}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        "304": {description: The job still has that ETag.}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deleteJob
      tags: [jobs]
      summary: Delete a job and its tables
      description: A job that has not ended is cancelled first.
      responses:
        "204":
          description: The job is gone.
          headers: {Inferplan-Notice: {description: Present if a name could have been rolled back to the job., schema: {type: string}}}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/jobs/{id}/events:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: watchJob
      tags: [jobs]
      summary: Follow a job
      description: |
        Server-sent events with no event name. Each one's data is a `Job`: the present state at once, then changes, at most ten a
        second. The stream closes after the state in which the job ended, so close an `EventSource` there or it will connect again.
      responses:
        "200":
          description: The stream.
          content: {text/event-stream: {schema: {type: string}}}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/jobs/{id}/cancel:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: cancelJob
      tags: [jobs]
      summary: Stop a job and keep its best result so far
      description: A job that has already ended is returned as it is.
      responses:
        "200":
          description: The job has ended.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        "202":
          description: The job has been told to stop and has not done so yet.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/jobs/{id}/tables/{name}:
    parameters:
      - $ref: "#/components/parameters/id"
      - name: name
        in: path
        required: true
        description: |
          One of the job's `tables`. A tabular solve has `v` `[t][s]` (H+1 rows), `q` and `policy` `[t][s][a]`, and `action`,
          `occupancy` and `posterior` `[t][s]`, among others. A stationary result has no `t` axis. A factored solve has `q` and
          `policy` `[a]` at the initial state, and `marginals`, `action_marginals` and messages by step. An exact one has `v`,
          `action` and `occupancy` with an axis for each variable.
        schema: {type: string}
    get:
      operationId: getTable
      tags: [jobs]
      summary: Read a table
      parameters:
        - {name: t, in: query, description: "One step, from 0. It drops that axis.", schema: {type: integer, minimum: 0}}
        - name: states
          in: query
          description: States by index or name, between commas or as a JSON list. It may be repeated.
          schema: {type: array, items: {type: string}}
        - {name: format, in: query, description: Overrides `Accept`., schema: {$ref: "#/components/schemas/TableFormat"}}
      responses:
        "200":
          description: The table.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Table"}}
            text/csv: {schema: {type: string}}
            application/x-npy: {schema: {type: string, format: binary}}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/jobs/{id}/file:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: saveJob
      tags: [jobs]
      summary: Download a job's model and solution as one file
      description: Another server imports it. Go, Python and the command line act by it with no server.
      responses:
        "200": {$ref: "#/components/responses/File"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/jobs/{id}/act:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: act
      tags: [jobs]
      summary: Ask a job's policy for actions
      requestBody: {$ref: "#/components/requestBodies/Act"}
      responses:
        "200": {$ref: "#/components/responses/Acted"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/policies:
    get:
      operationId: listPolicies
      tags: [policies]
      summary: List named policies, by name
      parameters:
        - $ref: "#/components/parameters/labelFilter"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page.
          content: {application/json: {schema: {$ref: "#/components/schemas/PolicyPage"}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/policies/{name}:
    parameters: [{$ref: "#/components/parameters/policyName"}]
    put:
      operationId: bindPolicy
      tags: [policies]
      summary: Bind a name to a job's policy, atomically
      description: |
        Unless it is forced, a policy is refused with 409 if it lacks a state, a variable or a step that the name's present one takes.
        Binding the job that is already bound changes nothing.
      parameters:
        - $ref: "#/components/parameters/ifMatch"
        - {name: If-None-Match, in: header, description: "`*` binds only a name that is not in use.", schema: {type: string}}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Binding"}}}
      responses:
        "200":
          description: The name is bound, and the job's tables are on disk.
          headers: {ETag: {$ref: "#/components/headers/Version"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "412": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Failure"}
    get:
      operationId: getPolicy
      tags: [policies]
      summary: Read what a name is bound to
      responses:
        "200":
          description: The policy.
          headers: {ETag: {$ref: "#/components/headers/Version"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      operationId: deletePolicy
      tags: [policies]
      summary: Delete a name and keep its jobs and its history
      parameters: [{$ref: "#/components/parameters/ifMatch"}]
      responses:
        "204": {description: The name is gone.}
        "404": {$ref: "#/components/responses/NotFound"}
        "412": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/policies/{name}/history:
    parameters: [{$ref: "#/components/parameters/policyName"}]
    get:
      operationId: listPolicyVersions
      tags: [policies]
      summary: List what a name has been bound to, newest first
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page.
          content: {application/json: {schema: {$ref: "#/components/schemas/PolicyVersionPage"}}}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/policies/{name}/rollback:
    parameters: [{$ref: "#/components/parameters/policyName"}]
    post:
      operationId: rollBackPolicy
      tags: [policies]
      summary: Bind a name to the job of an earlier version
      description: It is checked as any binding is, and adds a version to the history.
      parameters: [{$ref: "#/components/parameters/ifMatch"}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Rollback"}}}
      responses:
        "200":
          description: The name is bound.
          headers: {ETag: {$ref: "#/components/headers/Version"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "412": {$ref: "#/components/responses/Changed"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/policies/{name}/file:
    parameters: [{$ref: "#/components/parameters/policyName"}]
    get:
      operationId: savePolicy
      tags: [policies]
      summary: Download the file of the job that a name is bound to
      responses:
        "200": {$ref: "#/components/responses/File"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/policies/{name}/act:
    parameters: [{$ref: "#/components/parameters/policyName"}]
    post:
      operationId: actByName
      tags: [policies]
      summary: Ask a named policy for actions
      requestBody: {$ref: "#/components/requestBodies/Act"}
      responses:
        "200": {$ref: "#/components/responses/Acted"}
        "400": {$ref: "#/components/responses/Invalid"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/storage:
    get:
      operationId: getStorage
      tags: [storage]
      summary: See what is stored
      responses:
        "200":
          description: The counts and sizes.
          content: {application/json: {schema: {$ref: "#/components/schemas/Storage"}}}
        default: {$ref: "#/components/responses/Failure"}

  /v1/storage/prune:
    post:
      operationId: prune
      tags: [storage]
      summary: Delete old jobs and models in bulk
      description: |
        It keeps, and reports, each job that a name is bound to or could be rolled back to, each job that an unfinished one reads, and
        each model that still has a job. It is not atomic: after a failure, send it again.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/PruneRequest"}
            example: {what: all, older_than: 30d, dry_run: true}
      responses:
        "200":
          description: What was deleted, or in a dry run would be.
          content: {application/json: {schema: {$ref: "#/components/schemas/Pruned"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Failure"}

  /healthz:
    get:
      operationId: health
      tags: [operations]
      summary: Liveness
      security: []
      responses:
        "200":
          description: The process answers.
          content: {text/plain: {schema: {type: string}}}
  /readyz:
    get:
      operationId: ready
      tags: [operations]
      summary: Readiness
      security: []
      responses:
        "200":
          description: The server takes work.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Failure"}
  /metrics:
    get:
      operationId: metrics
      tags: [operations]
      summary: Prometheus metrics
      responses:
        "200":
          description: The metrics.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Failure"}
  /openapi.yaml:
    get:
      operationId: spec
      tags: [operations]
      summary: This document, which `/docs` displays
      security: []
      responses:
        "200":
          description: The document.
          content: {application/yaml: {schema: {type: object, additionalProperties: true}}}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: The server's `--token`. Its `--read-token` allows only GET, `act` and `step`, and replies to it have the header `Inferplan-Access`, set to `read-only`.

  headers:
    Location: {description: The path of what was created., schema: {type: string}}
    Version: {description: "The name's `version`, in quotes.", schema: {type: string}}

  parameters:
    ifMatch: {name: If-Match, in: header, description: "Change the name only if this is its `ETag`, such as `\"3\"`.", schema: {type: string}}
    labelFilter:
      name: label
      in: query
      description: Only where the job has this label, given as `key=value`, or as `key` for any value. If it is repeated, all must hold.
      schema: {type: array, items: {type: string}}
    id: {name: id, in: path, required: true, schema: {type: string}}
    policyName:
      name: name
      in: path
      required: true
      description: Up to 128 letters, digits, `.`, `_` or `-`, starting with a letter or a digit.
      schema: {type: string}
    wait:
      name: wait
      in: query
      description: How long to wait for the job to end, such as `30s`, `500ms` or `2m`; a bare number is seconds. Longer waits are cut to 10 minutes.
      schema: {type: string}
    limit:
      name: limit
      in: query
      description: The most items on the page.
      schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
    cursor: {name: cursor, in: query, description: The `next_cursor` of the page before., schema: {type: string}}

  requestBodies:
    Act:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/ActRequest"}
          example: {states: [working, broken], t: 0}

  responses:
    Acted:
      description: One action for each state.
      content: {application/json: {schema: {$ref: "#/components/schemas/Actions"}}}
    File:
      description: A file in inferplan's own form, which later versions also read.
      content: {application/vnd.inferplan: {schema: {type: string, format: binary}}}
    Invalid:
      description: The request has a fault. Nothing was stored.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    NotFound:
      description: There is no such thing.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Conflict:
      description: The present state forbids it, as when a job has no result yet or something still uses what would be deleted.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Changed:
      description: The name is not as `If-Match` or `If-None-Match` expects. Nothing was changed.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    TooLarge:
      description: The request or its answer is past a limit of size or memory, which `detail` states.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    UnknownEncoding:
      description: The `Content-Encoding` is not gzip.
      headers: {Accept-Encoding: {schema: {type: string}}}
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Busy:
      description: The queue or the memory is full for now. Nothing was stored.
      headers: {Retry-After: {description: Seconds to wait., schema: {type: integer}}}
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Failure:
      description: Any other problem, such as a missing token (401), a forbidden origin or token (403), a stalled body (408), an unknown `Content-Encoding` (415), a server that is stopping (503) or a full disk (507).
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}

  schemas:
    Number:
      description: A number, which is a string if it is infinite.
      oneOf:
        - {type: number, format: double}
        - {type: string, enum: [Infinity, -Infinity]}
    KnownNumber:
      description: A `Number`, or null where none is known.
      oneOf:
        - {type: number, format: double, nullable: true}
        - {type: string, enum: [Infinity, -Infinity]}
    Horizon:
      description: The number of decisions, or `"infinite"` for a stationary policy.
      oneOf:
        - {type: integer, minimum: 0}
        - {type: string, enum: [infinite]}
    Label:
      description: A name, an integer id or an index. A factored model with `controls` may have any number, or a Boolean, as a value.
      oneOf: [{type: string}, {type: number}, {type: boolean}]
    State:
      description: A `Label`, or `{variable → value}` in a factored model. An RDDL fluent that is left out has its default.
      oneOf: [{type: string}, {type: integer}, {type: object, additionalProperties: true}]
    Action:
      description: A `Label`, or in an RDDL model the list of the true fluents, or `{control → value}` where there are several. In an answer, null for a state that has ended.
      oneOf: [{type: string, nullable: true}, {type: number}, {type: boolean}, {type: array, items: {type: string}}, {type: object, additionalProperties: true}]
    Members:
      description: A count, or a list of names.
      oneOf: [{type: integer}, {type: array, items: {$ref: "#/components/schemas/Label"}}]
    Array:
      description: Nested lists of `Number`. A level that runs over states or actions may be an object keyed by name.
      oneOf: [{type: array, items: {}}, {type: object, additionalProperties: true}]

    Problem:
      description: An error, as RFC 9457 defines it.
      type: object
      required: [title, status, detail]
      properties:
        title: {type: string, example: Bad Request}
        status: {type: integer, example: 400}
        detail: {type: string, example: "state 0, action 1: probabilities sum to 0.6"}
        code:
          description: |
            Names what may mend the request, for a few refusals: `name_columns` (give `columns` or `features`), `read_as_log` (give `kind=log`),
            `force` (give `force`) and `solve_first` (the file to import is a model alone). Later versions may add others.
          type: string
        remedy: {description: "With `code`, the part of `detail` that says so, for a client to replace with its own words.", type: string}

    ModelSource:
      description: |
        A model to store. Each kind takes the fields marked with it; "listed" marks those of `tabular`, `dense`, `gymnasium` and `log`.

        - A pair with no outcomes, an all-zero row or a reward of `-Infinity` is an action that is not allowed there.
        - A state with no outcomes ends the episode. It must be declared, or reached only by `done` outcomes.
        - Rows whose sum misses 1 only by rounding are renormalised, with a notice. Others are refused.
        - Integers that do not run from 0 without gaps are labels, unless a count is given.
        - A `log` has observed steps, in `transitions` or as lists beside its other fields. Its columns are `state`, `action`, and
          optionally `next_state`, `episode`, `reward` or `cost`, `done`, `truncated`, `t`, `count` and features.
      type: object
      required: [kind]
      properties:
        kind: {type: string, enum: [tabular, dense, gymnasium, log, factored, rddl]}
        name: {type: string}
        horizon: {$ref: "#/components/schemas/Horizon"}
        discount: {type: number, format: double, minimum: 0, maximum: 1}
        states: {$ref: "#/components/schemas/Members"}
        actions: {$ref: "#/components/schemas/Members"}
        initial: {description: "Listed: one state or a distribution. Uniform if absent."}
        end_states: {description: "Listed: states that end the episode.", type: array, items: {$ref: "#/components/schemas/Label"}}
        terminal_rewards: {description: "Paid after the last decision. Listed: by state. `factored`: a list of `RewardTerm`."}
        layout: {$ref: "#/components/schemas/Layout"}
        transitions:
          description: "`tabular` and `log`: a list of rows, or an object of equal-length columns. They may go by other tools' headers, or those in `columns`."
          oneOf:
            - {type: array, items: {anyOf: [{$ref: "#/components/schemas/Transition"}, {type: object, additionalProperties: true}]}}
            - {type: object, additionalProperties: true}
        columns:
          description: "`tabular` and `log`: the table's own header for each column, such as `{state: segment}`. In a CSV log, `stock+ordered` joins several. In any log, `ignore` names those to leave unread, joined likewise."
          type: object
          additionalProperties: {type: string}
        features:
          description: "Listed: named quantities beside the reward. Either `{name: [s][a]}` or `{name: [s]}`, or the names of further columns of `transitions`. `factored`: `{name: RewardTerm}`. `rddl`: the names of fluents."
          oneOf: [{type: array, items: {type: string}}, {type: object, additionalProperties: true}]
        rewards:
          description: "`tabular`: `[s][a]`, added to the rows' rewards. `factored`: terms that are summed."
          anyOf: [{$ref: "#/components/schemas/Array"}, {type: array, items: {$ref: "#/components/schemas/RewardTerm"}}]
        P: {description: "`dense`: the probabilities. `gymnasium`: by state and action, a list of `[prob, next, reward, terminated]`."}
        R: {description: "`dense`: rewards as `[s]`, `[s][a]` or shaped like `P`."}
        axes: {$ref: "#/components/schemas/Axes"}
        variables: {description: "`factored`.", type: array, items: {$ref: "#/components/schemas/VariableSource"}}
        controls: {description: "`factored`: the action variables, in place of `actions`. Every table then names all that it reads.", type: array, items: {$ref: "#/components/schemas/AxisSource"}}
        shocks: {description: "`factored`, with `controls`: random draws that tables may share.", type: array, items: {$ref: "#/components/schemas/AxisSource"}}
        allowed: {description: "`factored`, with `controls`: an action is allowed where none of these tables is 0 or false.", type: array, items: {$ref: "#/components/schemas/RewardTerm"}}
        limits: {description: "`factored`, with `controls`: limits on the action, by name.", type: object, additionalProperties: {$ref: "#/components/schemas/LimitSource"}}
        domain: {description: "`rddl`: the domain's text, which may hold the instance too.", type: string}
        instance: {description: "`rddl`: the instance's text.", type: string}
    Axes:
      description: |
        `dense`: the order of `P`'s axes, required where its shape leaves that open. `sas` is `P[state][action][next]`, `ass` is
        `P[action][state][next]`, and `ssa` is MATLAB's `P[state][next][action]`.
      type: string
      enum: [sas, ass, ssa]
    Transition:
      description: One outcome of an action in a state.
      type: object
      required: [state, action, next_state, prob]
      properties:
        state: {$ref: "#/components/schemas/Label"}
        action: {$ref: "#/components/schemas/Label"}
        next_state: {$ref: "#/components/schemas/Label"}
        prob: {type: number, format: double}
        reward: {$ref: "#/components/schemas/Number"}
        cost: {description: "A negated reward, in place of `reward`.", allOf: [{$ref: "#/components/schemas/Number"}]}
        done: {description: "The reward is paid and nothing follows, not even a terminal reward.", type: boolean}
        t: {description: "Rows with a step, from 0, replace all of their pair's outcomes at that step.", type: integer, nullable: true}
    VariableSource:
      description: One variable of a factored model.
      type: object
      required: [name, values]
      properties:
        name: {type: string}
        values: {$ref: "#/components/schemas/Members"}
        initial: {description: "Its first value. With `controls` it may be probabilities, or be left out for all values alike."}
        parents: {type: array, items: {type: string}}
        transition: {description: "Probabilities, with one axis for each parent, then the action unless there are `controls`, then the next value."}
        next: {description: "With `controls`, in place of `transition`: the next value, with one axis for each parent."}
        split: {description: "With `next`: a number between two values goes to each, with the chances that keep its mean.", type: boolean}
    AxisSource:
      description: A control or a shock of a factored model.
      type: object
      required: [name, values]
      properties:
        name: {type: string}
        values: {$ref: "#/components/schemas/Members"}
        parents: {description: The variables and controls on which a shock's probabilities depend., type: array, items: {type: string}}
        probabilities: {description: "For a shock: one axis for each parent, then its value."}
    LimitSource:
      description: An action is allowed only where the sum of `terms` lies within the ends that are given.
      type: object
      required: [terms]
      properties:
        terms: {description: Tables that read no shock., type: array, items: {$ref: "#/components/schemas/RewardTerm"}}
        at_least: {type: number, format: double}
        at_most: {type: number, format: double}
    RewardTerm:
      description: One term of a factored model's reward.
      type: object
      required: [table]
      properties:
        parents: {type: array, items: {type: string}}
        next: {description: A variable whose next value the term reads., type: string}
        table: {description: "One axis for each parent, then optionally the action unless there are `controls`. With `next`: the parents, the action, then that value."}
    Layout:
      description: For display, state s lies at row s / columns and column s % columns.
      type: object
      required: [rows, columns]
      properties:
        rows: {type: integer}
        columns: {type: integer}
        moves: {description: "By action: `up`, `down`, `left`, `right` or empty.", type: array, items: {type: string}}

    Model:
      description: A stored model.
      type: object
      required: [id, kind, created_at, bytes, notices]
      properties:
        id: {type: string}
        kind: {description: The form that it came in., type: string}
        name: {type: string}
        created_at: {type: string, format: date-time}
        horizon: {type: integer}
        discount: {type: number, format: double}
        bytes: {description: The memory that it takes., type: integer, format: int64}
        notices: {description: What was repaired., type: array, items: {type: string}}
        states: {description: The number of states of a tabular model., type: integer}
        actions: {description: The number of actions. An RDDL model has `control_count` instead., type: integer}
        pairs: {description: "The number of allowed (state, action) pairs of a tabular model, those of particular steps included.", type: integer}
        outcomes: {description: The number of outcomes of those pairs., type: integer, format: int64}
        variable_count: {description: The number of state variables of a factored model., type: integer}
        control_count: {description: The number of action fluents of an RDDL model., type: integer}
        features: {description: The names of its features. Absent in a list of models., type: array, items: {type: string}}
        labels: {$ref: "#/components/schemas/ModelLabels"}
        layout: {$ref: "#/components/schemas/Layout"}
        variables: {description: The state variables of a factored model., type: array, items: {$ref: "#/components/schemas/Variable"}}
        controls: {description: "The action fluents of an RDDL model, or a factored one's `controls`.", type: array, items: {$ref: "#/components/schemas/Variable"}}
        initial: {description: "The initial state of a factored model, if there is just one.", type: object, additionalProperties: {$ref: "#/components/schemas/Label"}}
        initial_count: {description: The number of states in which an episode of a tabular model can start., type: integer}
        initial_state: {description: "That state, if there is only one.", allOf: [{$ref: "#/components/schemas/State"}]}
    ModelLabels:
      description: Names or ids, in order. A list is absent where members go by their index.
      type: object
      properties:
        states: {type: array, items: {$ref: "#/components/schemas/Label"}}
        actions: {type: array, items: {$ref: "#/components/schemas/Label"}}
        truncated: {description: "A list was cut at 10,000 labels. Tables carry them all.", type: boolean}
    Variable:
      description: One part of a factored state or action.
      type: object
      required: [name, count]
      properties:
        name: {type: string}
        count: {description: The number of values., type: integer}
        values: {description: "Their labels, up to 10,000; absent where values go by their index.", type: array, items: {$ref: "#/components/schemas/Label"}}
    ModelPage:
      description: One page of models.
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Model"}}
        next_cursor: {description: Absent on the last page., type: string}

    StepRequest:
      description: An action taken in a state.
      type: object
      additionalProperties: false
      required: [state, action]
      properties:
        state: {$ref: "#/components/schemas/State"}
        action: {$ref: "#/components/schemas/Action"}
        t: {description: "The step, for a model with rows by step.", type: integer}
    Step:
      description: What an action leads to.
      type: object
      required: [reward, next]
      properties:
        reward: {$ref: "#/components/schemas/Number"}
        next:
          description: |
            For a tabular model, a list of outcomes `{state, prob, reward, done}`. For a factored one, each variable's list of
            probabilities by value.

    Task: {description: What to do with the model., type: string, enum: [solve, compare, evaluate, simulate, fit], default: solve}
    Inference:
      description: A kind of inference. If absent it is `planning`, or for a fit `maxent`.
      type: string
      enum: [planning, maxent, marginal, marginal-uniform, map, mmap]
    Criterion:
      description: |
        How rewards add up when there is no horizon. If absent it is `total`, except that the policy of a job brings that job's
        criterion, unless `horizon` or `discount` is given.
      type: string
      enum: [total, average]
    Method:
      description: How a factored model is solved. Tabular models are always solved exactly.
      type: string
      enum: [auto, exact, vbp, concave, forward, search]
      default: auto
    JobRequest:
      description: A task on a model. Give `model_id` or `model`; every other field has a default.
      type: object
      additionalProperties: false
      properties:
        model_id: {type: string}
        model: {description: A model given inline., allOf: [{$ref: "#/components/schemas/ModelSource"}]}
        labels: {$ref: "#/components/schemas/JobLabels"}
        task: {$ref: "#/components/schemas/Task"}
        inference: {$ref: "#/components/schemas/Inference"}
        criterion: {$ref: "#/components/schemas/Criterion"}
        method: {$ref: "#/components/schemas/Method"}
        horizon: {description: "Overrides the model's, or that of the job whose policy is given.", allOf: [{$ref: "#/components/schemas/Horizon"}]}
        discount: {description: "Overrides the model's (1 unless it says otherwise), or that of the job whose policy is given.", type: number, format: double, minimum: 0, maximum: 1}
        lambda:
          description: |
            The scale of rewards. To solve by `planning` (below 0 is risk-averse) or `mmap`, and to simulate, the default is 0. To solve
            by `maxent`, give `temperature` instead. Otherwise the default is 1, and it must be above 0.
          type: number
          format: double
        temperature: {description: "τ, for `maxent` alone. Default 1, but 1/λ in `compare`.", type: number, format: double}
        action_prior: {description: "Weights by action or `[s][a]`, for `maxent` and `marginal` alone. Default all 1."}
        rewards: {description: "`[s][a]`, replacing every step reward of the model for this job. Quicker for a large one: an `.npy` file, as a list of its pieces in base64."}
        weights:
          description: "By feature: the reward becomes the model's plus Σ weight × feature. The policy of a job brings that job's, unless this is given."
          type: object
          additionalProperties: {type: number, format: double}
        constraints:
          description: "For `solve`, by feature: bounds on its expected total under the job's criterion."
          type: object
          additionalProperties: {$ref: "#/components/schemas/Constraint"}
        tradeoff: {description: "For `solve`: a feature. The table `tradeoff` then has the corners of the most that can be earned at each of its totals.", type: string}
        warm_start: {description: "The id of an earlier job whose values to start from. `{job_id}` is taken too.", type: string}
        policy: {$ref: "#/components/schemas/PolicySource"}
        tolerance:
          description: The largest absolute error in V, used as given. If absent it is 1e-6 for a value of size 1 or more, and a millionth of a smaller value.
          type: number
          format: double
        max_iterations: {description: "The most sweeps of an iterative method, or solves of a job with `constraints` or `tradeoff`.", type: integer}
        time_limit_ms: {description: "The budget. By default none, but 5000 for `mmap` and approximate methods.", type: number, format: double}
        seed: {description: The random seed., type: integer, minimum: 0}
        lookahead: {description: Steps that an approximate method looks ahead when it acts., type: integer}
        epsilon: {description: "For `vbp`: the ε at which annealing ends. Default 0.01.", type: number, format: double}
        damping: {description: "For `vbp`: the step towards a new message.", type: number, format: double}
        cluster_size: {description: The most joint values of a cluster of merged variables; 1 merges none., type: integer}
        episodes: {description: For `simulate`., type: integer}
        step_time_limit_ms: {description: An online planner's budget for each decision., type: number, format: double}
        record: {description: "For `simulate`: keep the steps, as the table `episodes`.", type: boolean}
        confidence: {description: "Of `expected_return_interval`, on a log. Default 0.95.", type: number, format: double}
        observations: {description: "For `fit`. By default the model's own log.", allOf: [{$ref: "#/components/schemas/Observations"}]}
        stderr: {$ref: "#/components/schemas/StderrBy"}
    Observations:
      description: Observed choices. Either the `model_id` of a log, or columns of equal length.
      type: object
      additionalProperties: false
      properties:
        model_id: {type: string}
        state: {type: array, items: {$ref: "#/components/schemas/State"}}
        action: {type: array, items: {$ref: "#/components/schemas/Action"}}
        count: {description: How often each was seen. Default 1., type: array, items: {type: number, format: double}}
        t: {description: "The step, from 0, which a horizon needs.", type: array, items: {type: integer}}
    StderrBy:
      description: "For `fit`: the covariance is the inverse of the observed information, or of the scores' outer products."
      type: string
      enum: [hessian, bhhh]
      default: hessian
    JobLabels:
      description: Up to 32 texts of your own, by which lists can be filtered. A key has up to 128 bytes and no `=`, and a value up to 512.
      type: object
      additionalProperties: {type: string}
    Constraint:
      description: Either bound, or both.
      type: object
      additionalProperties: false
      properties:
        min: {type: number, format: double}
        max: {type: number, format: double}
    PolicySource:
      description: The policy to evaluate or simulate.
      oneOf:
        - {type: string, enum: [random, noop]}
        - $ref: "#/components/schemas/GivenPolicy"
    GivenPolicy:
      description: Exactly one of `job_id`, `actions`, `probabilities` and `rule`.
      type: object
      additionalProperties: false
      properties:
        job_id: {type: string}
        posterior: {description: "With `job_id`, for `evaluate`: take that job's posterior instead of its policy.", type: boolean}
        actions: {description: "By state. Where the episode has ended: null, or what the `action` table has there."}
        probabilities: {description: "`[s][a]`, in any form that a job's `rewards` takes."}
        rule:
          description: "For a factored model, by control: `{parents, table}`, the control's value with one axis for each of some state variables."
          type: object
          additionalProperties: true

    Status: {description: Where a job is in its life., type: string, enum: [queued, running, succeeded, failed, cancelled]}
    Job:
      description: A submitted task.
      type: object
      required: [id, status, model_id, task, inference, created_at, request, progress, result, tables, error]
      properties:
        id: {type: string}
        status: {$ref: "#/components/schemas/Status"}
        model_id: {description: "An inline model gets an id too, but is not listed.", type: string}
        model_name: {description: "In a list of jobs: the name of the model, even an inline or a deleted one.", type: string}
        task: {$ref: "#/components/schemas/Task"}
        inference: {$ref: "#/components/schemas/Inference"}
        created_at: {type: string, format: date-time}
        labels: {$ref: "#/components/schemas/JobLabels"}
        imported_from: {description: The job that an imported one was saved from., type: string}
        started_at: {type: string, format: date-time}
        finished_at: {type: string, format: date-time}
        request: {description: "The `JobRequest`, without an inline model and without the fields in `omitted`.", type: object, additionalProperties: true}
        omitted: {description: Fields of the request that are too large to repeat., type: array, items: {type: string}}
        progress: {$ref: "#/components/schemas/Progress"}
        result:
          description: Set once the job has succeeded, or was cancelled after it started.
          oneOf: [{$ref: "#/components/schemas/Result"}, {type: object, nullable: true, enum: [null]}]
        tables:
          description: The names of the result's tables.
          type: array
          items: {anyOf: [{$ref: "#/components/schemas/TabularTable"}, {$ref: "#/components/schemas/FactoredTable"}]}
        error: {description: Why the job failed., type: string, nullable: true}
    Progress:
      description: A job's latest report, which stays after it ends.
      type: object
      required: [iteration]
      properties:
        phase: {type: string}
        iteration: {type: integer}
        fraction: {description: "The share of the work that is done, where that is known.", type: number, format: double}
        lower: {description: The proven bound so far., allOf: [{$ref: "#/components/schemas/Number"}]}
        upper: {description: The proven bound so far., allOf: [{$ref: "#/components/schemas/Number"}]}
        history: {description: "The bounds over time, thinned to at most 128 points.", type: array, items: {$ref: "#/components/schemas/Sample"}}
    Sample:
      description: The proven bounds at one moment.
      type: object
      required: [seconds, iteration, lower, upper]
      properties:
        seconds: {description: Since the job started., type: number, format: double}
        iteration: {type: integer}
        lower: {$ref: "#/components/schemas/KnownNumber"}
        upper: {$ref: "#/components/schemas/KnownNumber"}
    Stop: {description: Why a task ended., type: string, enum: [converged, time_limit, iteration_limit, cancelled, unbounded, infeasible]}
    Result:
      description: The summary of a task. `lower` and `upper` are proven bounds on the optimum of the objective, never estimates.
      type: object
      required: [horizon, discount, value, lower, upper, expected_return, stop, method, exact, iterations, solve_seconds]
      properties:
        inference: {$ref: "#/components/schemas/Inference"}
        criterion: {$ref: "#/components/schemas/Criterion"}
        horizon: {$ref: "#/components/schemas/Horizon"}
        discount: {type: number, format: double}
        value: {description: "The objective at the initial distribution; the gain, for `average`.", allOf: [{$ref: "#/components/schemas/KnownNumber"}]}
        lower: {$ref: "#/components/schemas/KnownNumber"}
        upper: {$ref: "#/components/schemas/KnownNumber"}
        expected_return: {description: What the policy earns under the true dynamics., allOf: [{$ref: "#/components/schemas/KnownNumber"}]}
        expected_return_stderr: {description: "Present if `expected_return` was simulated, or comes from a log.", allOf: [{$ref: "#/components/schemas/Number"}]}
        floor: {description: "An approximate solve for the expected return: the better of no-op's and random play's simulated returns.", allOf: [{$ref: "#/components/schemas/Number"}]}
        gap: {description: "(`upper` − `expected_return`) / (`upper` − `floor`): 0 is optimal, and 1 is no better than the floor.", allOf: [{$ref: "#/components/schemas/Number"}]}
        candidates: {description: "The policies that such a solve played side by side. `method` names the one that it returned.", type: array, items: {$ref: "#/components/schemas/Candidate"}}
        expected_return_interval:
          description: "On a log: `[low, high]`, where the policy's return lies in the world that made the log."
          type: array
          items: {$ref: "#/components/schemas/Number"}
        logged_return: {description: "On a log: what the logged behaviour earns.", allOf: [{$ref: "#/components/schemas/Number"}]}
        logged_totals: {description: "On a log: each feature's total under the logged behaviour.", allOf: [{$ref: "#/components/schemas/ByFeature"}]}
        held_out_totals: {description: "On a log: each feature's total on episodes that did not choose the policy.", allOf: [{$ref: "#/components/schemas/ByFeature"}]}
        weights_stderr: {description: "`fit`: each fitted weight's standard error.", allOf: [{$ref: "#/components/schemas/ByFeature"}]}
        log_likelihood: {description: "`fit`.", allOf: [{$ref: "#/components/schemas/Number"}]}
        unidentified: {description: "`fit`: features whose weights the choices cannot tell. `weights` leaves them out.", type: array, items: {type: string}}
        separated: {description: "`fit`: features whose weights the likelihood drives without limit. `weights` leaves them out.", type: array, items: {type: string}}
        weights: {description: "By feature: the weights that the reward was made with.", allOf: [{$ref: "#/components/schemas/ByFeature"}]}
        totals: {description: "`solve` and `evaluate`: each feature's expected total under the policy; an estimate where `expected_return` is.", allOf: [{$ref: "#/components/schemas/ByFeature"}]}
        prices: {description: "For each constraint: the rate at which `value` rises with its bound; 0 where that is slack.", allOf: [{$ref: "#/components/schemas/ByFeature"}]}
        draws: {description: "The policy meets its constraints only by drawing its actions, so `act` draws by default.", type: boolean}
        stop: {$ref: "#/components/schemas/Stop"}
        detail: {description: "What to know about this stop, such as the state whose value is unbounded.", type: string}
        method: {description: What ran., type: string}
        exact: {type: boolean}
        iterations: {type: integer}
        solve_seconds: {type: number, format: double}
        inner_lambda: {description: The scale that message passing chose for itself at λ = 0., allOf: [{$ref: "#/components/schemas/Number"}]}
        plan: {description: "`map` and `mmap`: the action sequence.", type: array, items: {$ref: "#/components/schemas/Action"}}
        types:
          description: "`compare`: each kind's result, and under `optimum` that of planning at λ = 0, the most that can be earned."
          type: object
          additionalProperties: {$ref: "#/components/schemas/Compared"}
        log_evidence: {description: "`compare`.", allOf: [{$ref: "#/components/schemas/Number"}]}
        elbo: {description: "`compare`: the best evidence lower bound.", allOf: [{$ref: "#/components/schemas/Number"}]}
        kl: {description: "`compare`: `log_evidence` minus `elbo`.", allOf: [{$ref: "#/components/schemas/Number"}]}
        bounds:
          description: "`evaluate`, with a finite horizon and discount 1: each kind's variational bound at the given policy."
          type: object
          additionalProperties: {$ref: "#/components/schemas/Number"}
        mean: {description: "`simulate`.", allOf: [{$ref: "#/components/schemas/Number"}]}
        stderr: {description: "`simulate`.", allOf: [{$ref: "#/components/schemas/Number"}]}
        episodes: {description: "`simulate`.", type: integer}
        seconds_per_decision: {description: "`simulate`.", allOf: [{$ref: "#/components/schemas/Number"}]}
    Candidate:
      description: What a policy earned in the episodes that chose among them. Being chosen flatters the winner's `mean`, but not the result's `expected_return`.
      type: object
      required: [method, episodes]
      properties:
        method: {type: string}
        episodes: {type: integer}
        mean: {description: Of those episodes., allOf: [{$ref: "#/components/schemas/Number"}]}
        stderr: {description: Of the mean., allOf: [{$ref: "#/components/schemas/Number"}]}
        skipped: {description: Why it has no `mean`., type: string}
    ByFeature: {description: A number for each feature., type: object, additionalProperties: {$ref: "#/components/schemas/Number"}}
    Compared:
      description: One kind's result, or why it has none.
      oneOf:
        - $ref: "#/components/schemas/Result"
        - {type: object, required: [skipped], properties: {skipped: {type: string}}}
    JobPage:
      description: One page of jobs.
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Job"}}
        next_cursor: {description: Absent on the last page., type: string}

    TabularTable:
      description: A table of a job on a model that lists its states.
      type: string
      enum: [v, q, policy, action, occupancy, pair_occupancy, posterior, gain, tradeoff, count, uncertainty, covariance, episodes]
    FactoredTable:
      description: A table of a job on a factored model.
      type: string
      enum: [q, policy, marginals, action_marginals, forward_messages, backward_messages, index, prices, v, action, occupancy, gain, q_by_state, policy_by_state, tradeoff, covariance, episodes]
    TableFormat: {description: How a table is written., type: string, enum: [json, csv, npy]}
    Table:
      description: An array with named axes.
      type: object
      required: [axes, shape, data]
      properties:
        axes: {type: array, items: {type: string}, example: [t, state, action]}
        shape: {type: array, items: {type: integer}}
        labels:
          description: By axis, and in `episodes` by each column that holds indices. One is absent where its members go by their index.
          type: object
          additionalProperties: {type: array, items: {$ref: "#/components/schemas/Label"}}
        of: {description: "In `action`, where the entries are indices: each action's label. An entry of -1 is none.", type: array, items: {$ref: "#/components/schemas/Label"}}
        data:
          description: |
            Nested lists of `Number`, one level for each axis. In `action`, a step's entries can be sent back as `policy.actions`:
            they are indices, unless some action is labelled by an integer. Then there is no `of`, and they are labels, with null for none.

    ActRequest:
      description: A question to a policy.
      type: object
      additionalProperties: false
      required: [states]
      properties:
        states: {type: array, items: {$ref: "#/components/schemas/State"}}
        t: {description: "The step, from 0. A finite horizon requires it.", type: integer, minimum: 0}
        sample: {description: "Draw from the policy instead of taking its most probable action. By default, only if the result has `draws`.", type: boolean}
        seed: {description: Makes the draw repeatable., type: integer, minimum: 0}
        step_time_limit_ms: {description: An online planner's budget for each state., type: number, format: double}
        worths: {description: "How many of the actions that were weighed to return for each state, with their worths.", type: integer, minimum: 0}
    Actions:
      description: A policy's answer, by name if the model has names.
      type: object
      required: [actions, job_id]
      properties:
        job_id: {description: The job whose policy answered., type: string}
        actions: {type: array, items: {$ref: "#/components/schemas/Action"}}
        worths:
          description: "On request, for each state: the actions that were weighed, the best first."
          type: array
          items: {type: array, items: {$ref: "#/components/schemas/Worth"}}
    Worth:
      description: What a decision made of an action.
      type: object
      required: [action, worth]
      properties:
        action: {$ref: "#/components/schemas/Action"}
        worth:
          description: "The objective of taking it and following the policy from there. A method that passes messages gives only differences, with its best at 0."
          allOf: [{$ref: "#/components/schemas/Number"}]
        stderr: {description: "Of the rollouts behind `worth`, if there were any.", allOf: [{$ref: "#/components/schemas/Number"}]}
    Binding:
      description: The job that a name should stand for.
      type: object
      additionalProperties: false
      required: [job_id]
      properties:
        job_id: {type: string}
        force: {description: Bind it even if it would refuse some of the name's callers., type: boolean}
    Rollback:
      description: The version to return to.
      type: object
      additionalProperties: false
      properties:
        version: {description: "By default the name's `previous_version`, so that each further rollback goes further back.", type: integer, format: int64}
        force: {description: Bind it even if it would refuse some of the name's callers., type: boolean}
    Policy:
      description: A name for a job's policy.
      type: object
      required: [name, job_id, version, updated_at]
      properties:
        name: {type: string}
        job_id: {type: string}
        version: {description: "It rises by 1 with each change, and never comes twice.", type: integer, format: int64}
        previous_version: {description: The version that a rollback returns to. Absent if there is none., type: integer, format: int64}
        updated_at: {type: string, format: date-time}
    PolicyPage:
      description: One page of named policies.
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Policy"}}
        next_cursor: {description: Absent on the last page., type: string}
    PolicyVersion:
      description: One binding in a name's history.
      type: object
      required: [version, job_id, bound_at]
      properties:
        version: {type: integer, format: int64}
        job_id: {type: string}
        bound_at: {type: string, format: date-time}
        restores: {description: For a rollback. The version that it returned to., type: integer, format: int64}
        forced: {type: boolean}
        job_deleted: {description: The name cannot be rolled back to this version., type: boolean}
    PolicyVersionPage:
      description: One page of a name's history.
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/PolicyVersion"}}
        next_cursor: {description: Absent on the last page., type: string}

    Storage:
      description: What a server or a cluster keeps.
      type: object
      required: [models, unlisted_models, jobs, policies, disk_bytes, memory_bytes, memory_limit_bytes]
      properties:
        models: {$ref: "#/components/schemas/Holding"}
        unlisted_models: {description: Models that came inline or were deleted. Each goes with its last job., allOf: [{$ref: "#/components/schemas/Holding"}]}
        jobs: {description: The jobs and the size of their results., allOf: [{$ref: "#/components/schemas/Holding"}]}
        policies: {description: The number of names., type: integer, format: int64}
        disk_bytes: {description: "The data on disk or in the database, with records and space that is free for reuse. 0 for a server in memory.", type: integer, format: int64}
        memory_bytes: {description: The models and results in this server's memory., type: integer, format: int64}
        memory_limit_bytes: {type: integer, format: int64}
    Holding:
      description: Some things of one kind.
      type: object
      required: [count, bytes]
      properties:
        count: {type: integer, format: int64}
        bytes: {description: "As stored, or in memory if the server has no disk.", type: integer, format: int64}
    PruneTarget: {description: What to delete in bulk., type: string, enum: [jobs, models, all]}
    PruneRequest:
      description: What to delete. With `status`, `model_id` or `label`, the only models to go are those of the jobs that go.
      type: object
      additionalProperties: false
      required: [what, older_than]
      properties:
        what: {$ref: "#/components/schemas/PruneTarget"}
        older_than: {description: "The time since a job ended or a model was stored, such as `30d` or `12h`; `0s` for all.", type: string}
        status: {$ref: "#/components/schemas/Status"}
        model_id: {type: string}
        label: {description: "Each is `key=value` or `key`, and all must hold.", type: array, items: {type: string}}
        rollbacks: {description: Also delete the jobs that names could be rolled back to., type: boolean}
        dry_run: {description: "Delete nothing, and say what would go.", type: boolean}
    Pruned:
      description: What went, and what had to stay.
      type: object
      required: [dry_run, jobs, models, bytes, kept, reasons]
      properties:
        dry_run: {type: boolean}
        jobs: {type: integer}
        models: {description: Listed models. Others go with their last job., type: integer}
        bytes: {description: The size of the results and of all the models that went., type: integer, format: int64}
        kept: {description: Jobs and models that were selected but are in use., type: integer}
        reasons: {description: One sentence for each of the first 100 that were kept., type: array, items: {type: string}}
