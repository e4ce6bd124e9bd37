openapi: 3.1.0
info: {title: "Boats <script>alert(1)</script>", version: "1"}
security: [{key: []}]
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Key}
paths:
  /boats/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    get:
      operationId: get_boat
      summary: "Look at a boat <script>alert(2)</script>"
    delete:
      operationId: delete_boat
      summary: Remove a boat from the register
  /boats:
    post:
      operationId: add_boat
      summary: Register a boat
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: {type: string, description: "<b onmouseover=alert(4)>Its name</b>"}
                rig: {type: string, enum: [sloop, ketch]}
                afloat: {type: boolean}
                ports: {type: array, items: {type: string}}
                berth:
                  type: object
                  properties: {pier: {type: string}, place: {type: integer}}
                crew:
                  type: array
                  items: {type: object, properties: {called: {type: string}, lock: {type: string, format: password}}}
                marks: {type: object, additionalProperties: {type: integer}}
                motto: {type: [string, "null"]}
                password: {type: string}
                owner: {$ref: "#/components/schemas/<i>Missing"}
  /tows:
    post:
      operationId: order_tow
      parameters:
        - {name: to, in: query, schema: {type: string}}
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {type: object, properties: {note: {type: string}}}
  /chart:
    get:
      operationId: get_chart
  /flag:
    get:
      operationId: get_flag
      summary: The harbour's flag
    put:
      operationId: set_flag
      requestBody:
        required: true
        content:
          image/png: {}
