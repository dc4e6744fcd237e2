resources: [../base]
namePrefix: production-
