package main

import (
	"context"
	"slices"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/resource"

	config "github.com/cert-manager/cert-manager/internal/apis/config/controller"
	defaults "github.com/cert-manager/cert-manager/internal/apis/config/controller/v1alpha1"
	"github.com/cert-manager/cert-manager/pkg/controller"
	gateways "github.com/cert-manager/cert-manager/pkg/controller/certificate-shim/gateways"
	"github.com/cert-manager/cert-manager/pkg/controller/configfile"
	dns "github.com/cert-manager/cert-manager/pkg/issuer/acme/dns/util"
	"github.com/cert-manager/cert-manager/pkg/util/feature"

	// Controllers and issuers register themselves when imported.
	_ "github.com/cert-manager/cert-manager/pkg/controller/acmechallenges"
	_ "github.com/cert-manager/cert-manager/pkg/controller/acmeorders"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificate-shim/ingresses"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/acme"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/ca"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/selfsigned"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/vault"
)

// Decoding a file with no settings yields cert-manager's own defaults.
const emptyConfig = `{"apiVersion": "controller.config.cert-manager.io/v1alpha1", "kind": "ControllerConfiguration"}`

func runController(ctx context.Context) error {
	file := configfile.New()
	if err := file.DecodeAndConfigure([]byte(emptyConfig)); err != nil {
		return err
	}
	settings := file.Config
	parseControllerFlags(settings)

	factory, err := controller.NewContextFactory(ctx, contextOptions(settings))
	if err != nil {
		return err
	}
	shared, err := factory.Build()
	if err != nil {
		return err
	}
	loops, ctx := errgroup.WithContext(ctx)
	enabled := slices.Clone(defaults.DefaultEnabledControllers)
	if settings.EnableGatewayAPI {
		enabled = append(enabled, gateways.ControllerName)
	}
	for _, name := range enabled {
		construct, linked := controller.Known()[name]
		if !linked {
			continue
		}
		loop, err := construct(factory)
		if err != nil {
			return err
		}
		loops.Go(func() error { return loop.Run(settings.NumberOfConcurrentWorkers, ctx) })
	}
	shared.SharedInformerFactory.Start(ctx.Done())
	shared.KubeSharedInformerFactory.Start(ctx.Done())
	shared.HTTP01ResourceMetadataInformersFactory.Start(ctx.Done())
	if settings.EnableGatewayAPI {
		shared.GWShared.Start(ctx.Done())
	}
	return loops.Wait()
}

// The flags have the names that the official controller gives them. Any other flag stops the program.
func parseControllerFlags(c *config.ControllerConfiguration) {
	http01, dns01 := &c.ACMEHTTP01Config, &c.ACMEDNS01Config
	pflag.StringVar(&c.ClusterResourceNamespace, "cluster-resource-namespace", c.ClusterResourceNamespace, "")
	pflag.IntVar(&c.NumberOfConcurrentWorkers, "concurrent-workers", c.NumberOfConcurrentWorkers, "")
	pflag.IntVar(&c.MaxConcurrentChallenges, "max-concurrent-challenges", c.MaxConcurrentChallenges, "")
	pflag.Float32Var(&c.KubernetesAPIQPS, "kube-api-qps", c.KubernetesAPIQPS, "")
	pflag.IntVar(&c.KubernetesAPIBurst, "kube-api-burst", c.KubernetesAPIBurst, "")
	pflag.BoolVar(&c.EnableCertificateOwnerRef, "enable-certificate-owner-ref", c.EnableCertificateOwnerRef, "")
	pflag.BoolVar(&c.EnableGatewayAPI, "enable-gateway-api", false, "")
	pflag.BoolVar(&c.LeaderElectionConfig.Enabled, "leader-elect", false, "has no effect")
	pflag.StringVar(&http01.SolverImage, "acme-http01-solver-image", http01.SolverImage, "")
	pflag.StringSliceVar(&http01.SolverNameservers, "acme-http01-solver-nameservers", nil, "")
	pflag.DurationVar(&dns01.CheckRetryPeriod, "dns01-check-retry-period", dns01.CheckRetryPeriod, "")
	pflag.StringSliceVar(&dns01.RecursiveNameservers, "dns01-recursive-nameservers", dns.RecursiveNameservers, "")
	pflag.BoolVar(&dns01.RecursiveNameserversOnly, "dns01-recursive-nameservers-only", false, "")
	feature.DefaultMutableFeatureGate.AddFlag(pflag.CommandLine)
	pflag.Parse()
}

func contextOptions(c *config.ControllerConfiguration) controller.ContextOptions {
	http01, dns01, shim := c.ACMEHTTP01Config, c.ACMEDNS01Config, c.IngressShimConfig
	var o controller.ContextOptions
	o.KubernetesAPIQPS, o.KubernetesAPIBurst = c.KubernetesAPIQPS, c.KubernetesAPIBurst
	o.ClusterResourceNamespace = c.ClusterResourceNamespace
	o.MaxConcurrentChallenges = c.MaxConcurrentChallenges
	o.EnableGatewayAPI = c.EnableGatewayAPI

	o.HTTP01SolverImage, o.HTTP01SolverNameservers = http01.SolverImage, http01.SolverNameservers
	o.ACMEHTTP01SolverRunAsNonRoot = http01.SolverRunAsNonRoot
	o.HTTP01SolverResourceRequestCPU = resource.MustParse(http01.SolverResourceRequestCPU)
	o.HTTP01SolverResourceRequestMemory = resource.MustParse(http01.SolverResourceRequestMemory)
	o.HTTP01SolverResourceLimitsCPU = resource.MustParse(http01.SolverResourceLimitsCPU)
	o.HTTP01SolverResourceLimitsMemory = resource.MustParse(http01.SolverResourceLimitsMemory)

	o.DNS01Nameservers, o.DNS01CheckAuthoritative = dns01.RecursiveNameservers, !dns01.RecursiveNameserversOnly
	o.DNS01CheckRetryPeriod = dns01.CheckRetryPeriod

	o.DefaultIssuerKind, o.DefaultIssuerGroup = shim.DefaultIssuerKind, shim.DefaultIssuerGroup
	o.EnableOwnerRef, o.CopiedAnnotationPrefixes = c.EnableCertificateOwnerRef, c.CopiedAnnotationPrefixes
	setVersionedOptions(&o, c)
	return o
}
