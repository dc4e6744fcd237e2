// Cuts generated CRDs down to Gateway API's standard channel, and prints each as a line of JSON.
package main

import (
	"encoding/json"
	"log"
	"os"
	"strings"

	"sigs.k8s.io/yaml"
)

type object = map[string]any

func main() {
	for _, path := range os.Args[2:] {
		text, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		var definition object
		if err := yaml.Unmarshal(text, &definition); err != nil {
			log.Fatal(err)
		}
		definition["metadata"].(object)["annotations"] = object{
			// The API server wants this on every CRD whose group ends in k8s.io.
			"api-approved.kubernetes.io":               "unapproved, generated from the Go types",
			"gateway.networking.k8s.io/bundle-version": os.Args[1],
			"gateway.networking.k8s.io/channel":        "standard",
		}
		for _, version := range definition["spec"].(object)["versions"].([]any) {
			version.(object)["storage"] = true
			cut(version.(object)["schema"].(object)["openAPIV3Schema"].(object))
		}
		if err := json.NewEncoder(os.Stdout).Encode(definition); err != nil {
			log.Fatal(err)
		}
	}
}

// cut removes the experimental fields, which the types mark in their comments, and then the comments.
func cut(schema object) {
	delete(schema, "description")
	fields, _ := schema["properties"].(object)
	for name, field := range fields {
		comment, _ := field.(object)["description"].(string)
		if strings.Contains(comment, "<gateway:experimental>") {
			delete(fields, name)
		}
		cut(field.(object))
	}
	for _, key := range []string{"items", "additionalProperties"} {
		if inner, isSchema := schema[key].(object); isSchema {
			cut(inner)
		}
	}
}
