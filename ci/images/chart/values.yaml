# The official chart's values that this chart honours. It ignores the others.
image: {repository: "", tag: ""}
extraArgs: []
nodeSelector: {}
tolerations: []
webhook: {image: {repository: "", tag: ""}, extraArgs: [], nodeSelector: {}, tolerations: []}
cainjector: {image: {repository: "", tag: ""}, extraArgs: [], nodeSelector: {}, tolerations: []}
acmesolver: {image: {repository: "", tag: ""}}
