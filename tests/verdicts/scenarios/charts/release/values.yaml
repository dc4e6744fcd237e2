colour: red
size: small
edge: true
hook: "true"
