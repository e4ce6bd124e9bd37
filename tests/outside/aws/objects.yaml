openapi: 3.0.3
info: {title: Objects, version: "1"}
paths:
  /{bucket}:
    get:
      operationId: list_objects
      parameters:
        - {name: bucket, in: path, required: true, schema: {type: string}}
        - {name: prefix, in: query, allowEmptyValue: true, schema: {type: string}}
        - {name: list-type, in: query, schema: {type: integer}}
        - {name: tag, in: query, schema: {type: array, items: {type: string}}}
    post:
      operationId: post_form
      parameters:
        - {name: bucket, in: path, required: true, schema: {type: string}}
      requestBody:
        content:
          multipart/form-data:
            schema: {type: object, properties: {file: {type: string, format: binary}, note: {type: string}}}
    put:
      operationId: put_json
      parameters:
        - {name: bucket, in: path, required: true, schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {data: {type: string, format: byte}, note: {type: string}}}
  /{bucket}/{key+}:
    parameters:
      - {name: bucket, in: path, required: true, schema: {type: string}}
      - {name: key, in: path, required: true, schema: {type: string}}
    get: {operationId: get_object}
    delete: {operationId: delete_object}
    put:
      operationId: put_object
      parameters:
        - {name: x-amz-meta-note, in: header, schema: {type: string}}
      requestBody:
        content:
          application/octet-stream:
            schema: {type: string, format: binary}
