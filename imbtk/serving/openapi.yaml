openapi: 3.1.0
info:
  title: imbtk serve
  description: Scores rows with an imbtk model. Each response names the model's version in the header X-Model-Version.
security: [{}, {bearer: []}]
paths:
  /invocations:
    post:
      summary: Score rows
      description: The forms are those of MLflow's scoring server. A model with history remembers each row after scoring it.
      requestBody: {$ref: "#/components/requestBodies/Rows"}
      responses:
        "200":
          description: One answer for each row, in order.
          content:
            application/json:
              example: {predictions: [{prediction: "no", probability: 0.012, score: -0.83}]}
        default: {$ref: "#/components/responses/Refusal"}
  /labels:
    post:
      summary: Send labels that have arrived
      description: Each row has the model's id column and its label column.
      requestBody: {$ref: "#/components/requestBodies/OtherRows"}
      responses: &accepted
        "200":
          description: The number of rows in the request. All of them were accepted.
          content: {application/json: {example: {accepted: 1}}}
        default: {$ref: "#/components/responses/Refusal"}
  /related/{name}:
    post:
      summary: Add rows to a related table
      parameters: [{name: name, in: path, required: true, schema: {type: string}}]
      requestBody: {$ref: "#/components/requestBodies/OtherRows"}
      responses: *accepted
  /ping:
    get:
      summary: Check that the server is ready
      security: []
      responses: {"200": {description: The model is loaded and warm. /health answers in the same way.}}
  /version:
    get:
      summary: Name the version in service
      responses:
        "200":
          description: model_version is null for a model that does not come from the registry.
          content:
            application/json:
              example: {model_version: 3, model_uri: "models:/fraud@champion", imbtk_version: 0.3.0}
  /metrics:
    get:
      summary: Get metrics for Prometheus
      responses: {"200": {description: Prometheus's text format., content: {text/plain: {}}}}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: "The value of IMBTK_SERVE_TOKEN, if the server has one."}
  schemas:
    Row: {type: object, description: Raw values by column. A missing value is null.}
    Params:
      type: object
      additionalProperties: false
      examples: [{}]
      properties:
        score_threshold: {type: number}
        probability_threshold: {type: number, minimum: 0, maximum: 1}
        reasons: {type: integer, minimum: 0, maximum: 100}
        decimal: {enum: [".", ","]}
        date_order: {enum: [dmy, mdy, ymd]}
        date_format: {type: string, description: COL=FORMAT}
        time_zone: {type: string}
        missing: {type: string}
  requestBodies:
    Rows:
      required: true
      description: &forms In JSON, dataframe_split, instances or inputs can take the place of dataframe_records.
      content:
        application/json:
          schema:
            type: object
            properties:
              dataframe_records: {type: array, items: {$ref: "#/components/schemas/Row"}}
              params: {$ref: "#/components/schemas/Params"}
        text/csv: &csv {schema: {type: string}}
        application/vnd.apache.parquet: &parquet {schema: {type: string, format: binary}}
    OtherRows:
      required: true
      description: *forms
      content:
        application/json:
          schema: {type: object, properties: {dataframe_records: {type: array, items: {type: object}}}}
        text/csv: *csv
        application/vnd.apache.parquet: *parquet
  responses:
    Refusal:
      description: >-
        400 for a bad row or parameter, 401 without the token, 413 for a request that is too large, 415 for another
        Content-Type, and 503 if the state cannot be reached. A refused request changes nothing.
      content:
        application/json:
          example: {error_code: INVALID_PARAMETER_VALUE, message: The cause and the way out.}
