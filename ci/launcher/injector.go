package main

import (
	"context"

	"github.com/spf13/pflag"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/cert-manager/cert-manager/pkg/controller/cainjector"
)

func runInjector(ctx context.Context) error {
	pflag.Bool("leader-elect", false, "has no effect")
	pflag.Parse()

	cluster, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	// The injector takes its field manager from the user agent, and cannot patch without one.
	cluster.UserAgent = "cert-manager-cainjector/lblab"
	manager, err := ctrl.NewManager(cluster, ctrl.Options{})
	if err != nil {
		return err
	}
	setup := cainjector.SetupOptions{EnabledReconcilersFor: map[string]bool{
		cainjector.MutatingWebhookConfigurationName:   true,
		cainjector.ValidatingWebhookConfigurationName: true,
	}}
	if err := cainjector.RegisterAllInjectors(ctx, manager, setup); err != nil {
		return err
	}
	return manager.Start(ctx)
}
