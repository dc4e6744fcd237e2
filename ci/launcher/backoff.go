package main

import "reflect"

// Versions differ in which of these settings they have, and one that is left at zero would retry without a pause.
var backoffSettings = []string{
	"CertificateRequestMinimumBackoffDuration",
	"CertificateRequestMaximumBackoffDuration",
}

// copyBackoff takes pointers to the controller's options and to its configuration.
func copyBackoff(options, configuration any) {
	for _, name := range backoffSettings {
		if setting := reflect.ValueOf(options).Elem().FieldByName(name); setting.IsValid() {
			setting.Set(reflect.ValueOf(configuration).Elem().FieldByName(name))
		}
	}
}
