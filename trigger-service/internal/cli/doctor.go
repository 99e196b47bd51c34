package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
	"github.com/belfry/belfry/trigger-service/internal/node"
)

func (a *app) doctor() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and say how to fix what is wrong",
		Long: `Check the installation, and say how to fix what is wrong. It exits 1 if a finding
is an error. If no node answers, it checks --db and --amqp directly.`,
		Example: "belfry doctor",
		RunE: a.remote(func(ctx context.Context, api *client.Client, _ []string) error {
			findings, err := api.Doctor(ctx)
			if refusal, ok := errors.AsType[*resource.Error](err); ok && refusal.Status < http.StatusInternalServerError {
				return err
			}
			if err != nil {
				findings = a.diagnoseWithoutNode(ctx, err)
			}
			if err := a.Result(findings, func() { a.printFindings(findings) }); err != nil {
				return err
			}
			return verdict(findings)
		}),
	}
}

func (a *app) diagnoseWithoutNode(ctx context.Context, cause error) []resource.Finding {
	finding := resource.Finding{
		Check: "node", Level: resource.Fault, Message: cause.Error(),
		Remedy: `Check --server, and that "belfry serve" or "belfry dev" is running.`,
	}
	if a.DB == "" && a.AMQP == "" {
		finding.Remedy += " Pass --db and --amqp to check MySQL and RabbitMQ without a node."
		return []resource.Finding{finding}
	}
	return append([]resource.Finding{finding}, node.Diagnose(ctx, a.DB, a.AMQP)...)
}

func (a *app) printFindings(findings []resource.Finding) {
	for _, finding := range findings {
		a.Linef("%-8s %s: %s", finding.Level, finding.Check, finding.Message)
		if finding.Remedy != "" {
			a.Linef("%-8s %s", "", finding.Remedy)
		}
	}
}

func verdict(findings []resource.Finding) error {
	faults := 0
	for _, finding := range findings {
		if finding.Level == resource.Fault {
			faults++
		}
	}
	if faults > 0 {
		return fmt.Errorf("doctor found %s", output.Count(faults, "error"))
	}
	return nil
}
