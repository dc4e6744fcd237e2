configMapGenerator:
  - {name: settings, literals: [stage=base], options: {disableNameSuffixHash: true}}
