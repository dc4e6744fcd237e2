package main

import (
	"reflect"

	"k8s.io/utils/clock"

	config "github.com/cert-manager/cert-manager/internal/apis/config/controller"
	"github.com/cert-manager/cert-manager/pkg/acme/accounts"
	"github.com/cert-manager/cert-manager/pkg/controller"
	"github.com/cert-manager/cert-manager/pkg/logs"
	"github.com/cert-manager/cert-manager/pkg/metrics"
)

// setVersionedOptions sets the options that only some versions have. It names them as text, so that one source
// compiles with every version.
func setVersionedOptions(options *controller.ContextOptions, configuration *config.ControllerConfiguration) {
	set := func(name string, value reflect.Value) {
		if option := reflect.ValueOf(options).Elem().FieldByName(name); option.IsValid() {
			option.Set(value)
		}
	}
	// From 1.19 on, cert-manager makes these itself.
	set("Clock", reflect.ValueOf(clock.RealClock{}))
	set("Metrics", reflect.ValueOf(metrics.New(logs.Log, clock.RealClock{})))
	set("AccountRegistry", newAccountRegistry())
	// These came with 1.20 and 1.21. Left at zero, a failed request would be retried without a pause.
	for _, name := range []string{"CertificateRequestMinimumBackoffDuration", "CertificateRequestMaximumBackoffDuration"} {
		set(name, reflect.ValueOf(configuration).Elem().FieldByName(name))
	}
}

// The versions whose constructor takes an argument have no such option.
func newAccountRegistry() reflect.Value {
	constructor := reflect.ValueOf(accounts.NewDefaultRegistry)
	if constructor.Type().NumIn() > 0 {
		return reflect.Value{}
	}
	return constructor.Call(nil)[0]
}
