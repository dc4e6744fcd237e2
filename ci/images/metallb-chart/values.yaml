# The official chart's values that this chart honours. lblab refuses the others.
loadBalancerClass: ""
controller: {image: {repository: "", tag: ""}, logLevel: info, nodeSelector: {}, tolerations: [], resources: {}}
speaker:
  image: {repository: "", tag: ""}
  logLevel: info
  nodeSelector: {}
  tolerations: []
  resources: {}
  tolerateMaster: true
  ignoreExcludeLB: false
  gratuitousARPInterval: 0
