openapi: 3.1.0
info: {title: Lamps, version: "1"}
paths:
  /lamps:
    get: {operationId: list_lamps}
  /lamps/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    get: {operationId: get_lamp}
    delete: {operationId: scrap_lamp}
    put:
      operationId: put_manual
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema: {type: string, format: binary}
