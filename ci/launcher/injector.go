package main

import (
	"context"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	// It hears of a Secret through one cache. If it read the Secret from another, that one could lag, and the
	// injection would be lost for good.
	uncached := &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}}
	manager, err := ctrl.NewManager(cluster, ctrl.Options{Client: client.Options{Cache: uncached}})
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
