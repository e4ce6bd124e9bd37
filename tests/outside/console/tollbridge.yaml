apis:
  boats:
    spec: boats.yaml
    base_url: ${BOATS_URL}
    auth: {default: key-of-the-harbour}
confirm: ["method:delete", order_tow]
scripts: true
http: {prefix: /harbour, admin_token: token-of-the-admin}
