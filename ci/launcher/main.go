// The launcher runs cert-manager where its official images cannot be pulled. It imports cert-manager as a library
// and only wires its parts to flags. The name it is called by picks the part.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/cert-manager/cert-manager/pkg/logs"
)

var parts = map[string]func(context.Context) error{
	"acmesolver": runSolver,
	"cainjector": runInjector,
	"controller": runController,
	"webhook":    runWebhook,
}

func main() {
	if err := launch(filepath.Base(os.Args[0])); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func launch(name string) error {
	run, known := parts[name]
	if !known {
		return fmt.Errorf("called as %q, but the parts are acmesolver, cainjector, controller and webhook", name)
	}
	// The official chart always passes these. The lab runs one replica at one log level.
	pflag.Int("v", 0, "has no effect")
	pflag.String("leader-election-namespace", "", "has no effect")
	ctrl.SetLogger(logs.Log)
	return run(logs.NewContext(ctrl.SetupSignalHandler(), logs.Log))
}
