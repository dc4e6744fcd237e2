package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/cert-manager/cert-manager/pkg/issuer/acme/http/solver"
	"github.com/cert-manager/cert-manager/pkg/logs"
)

func runSolver(ctx context.Context) error {
	server := new(solver.HTTP01Solver)
	pflag.IntVar(&server.ListenPort, "listen-port", 8089, "port to answer on")
	pflag.StringVar(&server.Domain, "domain", "", "name under validation")
	pflag.StringVar(&server.Token, "token", "", "challenge token")
	pflag.StringVar(&server.Key, "key", "", "key authorization to answer with")
	pflag.Parse()

	context.AfterFunc(ctx, func() { _ = server.Close() })
	return server.Listen(logs.Log)
}
