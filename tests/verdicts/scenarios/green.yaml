colour: green
