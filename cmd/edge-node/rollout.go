package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/plane"
	"github.com/foreshore-go/foreshore/rollout"
)

// showCommand prints what the node has at a route, as a table or as JSON.
func showCommand[T any](use, short, route string, print func(io.Writer, T)) *cobra.Command {
	var (
		dataDir string
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use: use, Short: short, Args: arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			value, err := control.Query[T](cmd.Context(), dataDir, route)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), value)
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			print(table, value)
			return table.Flush()
		},
	}
	addDataDirFlag(cmd, &dataDir)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func historyCommand() *cobra.Command {
	return showCommand("history", "List the last changes to the sites, the newest first", plane.HistoryPath, func(table io.Writer, history []rollout.Entry) {
		fmt.Fprintln(table, "VERSION\tSTARTED\tKIND\tAUTHOR\tOUTCOME\tMESSAGE")
		for _, e := range history {
			message := e.Version.Message
			if e.Kind == rollout.KindRollback {
				message = e.Reason
			} else if e.Reason != "" {
				message = fmt.Sprintf("%s (%s)", message, e.Reason)
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n",
				e.Version.ID, e.Started.Local().Format(time.DateTime), e.Kind, printable(cmp.Or(e.Author, "-")), e.Outcome, printable(cmp.Or(message, "-")))
		}
	})
}

func rollbackCommand() *cobra.Command {
	var (
		request plane.Rollback
		dataDir string
	)
	cmd := &cobra.Command{
		Use:   "rollback [VERSION] --reason TEXT",
		Short: "Go back to an earlier version, on every node at once",
		Long: `Go back to an earlier version, on every node at once, and abort any rollout in progress.

VERSION is one that "edge-node history" lists, such as v7. Without it, it is the version before the present one.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if request.Reason == "" {
				return errors.New("the history needs a reason: give one with --reason")
			}
			if len(args) > 0 {
				request.Version = args[0]
			}
			return control.Command(cmd.Context(), dataDir, plane.RollbackPath, request, printer(cmd))
		},
	}
	cmd.Flags().StringVarP(&request.Reason, "reason", "m", "", "why, in `TEXT`")
	cmd.Flags().BoolVar(&request.AllowExpired, "allow-expired", false, "go back even if an expired certificate then replaces a valid one")
	addAuthorFlag(cmd, &request.Author)
	addDataDirFlag(cmd, &dataDir)
	return cmd
}

func rolloutCommand() *cobra.Command {
	cmd := showCommand("rollout", "Show or steer the rollout in progress", plane.RolloutPath, printRollout)
	cmd.AddCommand(
		steerCommand("pause", "Keep the rollout at its stage. A failure still rolls it back"),
		steerCommand("resume", "Let a paused rollout go on"),
		steerCommand("abort", "Return every node to the stable version"),
		steerCommand("watch", "Follow the rollout, and fail if it is rolled back"),
		steerCommand("forget NODE", "Stop waiting for a node that is gone for good"),
	)
	return cmd
}

func steerCommand(use, short string) *cobra.Command {
	var (
		request plane.Steer
		dataDir string
	)
	cmd := &cobra.Command{
		Use: use, Short: short, Args: arguments(0),
		RunE: func(cmd *cobra.Command, args []string) error {
			if request.Action = cmd.Name(); len(args) > 0 {
				request.Node = args[0]
			}
			return control.Command(cmd.Context(), dataDir, plane.SteerPath, request, printer(cmd))
		},
	}
	switch cmd.Name() {
	case "forget":
		cmd.Args = arguments(1)
	case "abort":
		cmd.Flags().StringVarP(&request.Reason, "reason", "m", "", "why, in `TEXT`")
		addAuthorFlag(cmd, &request.Author)
	}
	addDataDirFlag(cmd, &dataDir)
	return cmd
}

func printRollout(table io.Writer, s rollout.Status) {
	fmt.Fprintf(table, "stable\t%s\n", cmp.Or(s.Stable.ID, "none"))
	switch latest := s.Latest; {
	case s.Paused:
		fmt.Fprintf(table, "rollout\t%s, paused in stage %s (%d of %d)\n", latest.Version.ID, latest.Stage, s.Stage, s.Stages)
	case s.Stage != 0:
		fmt.Fprintf(table, "rollout\t%s, in stage %s (%d of %d): %s\n", latest.Version.ID, latest.Stage, s.Stage, s.Stages, printable(s.Holding))
	case latest.Outcome == rollout.RolledBack || latest.Outcome == rollout.Aborted:
		fmt.Fprintf(table, "rollout\tnone; %s was %s: %s\n", latest.Version.ID, latest.Outcome, printable(latest.Reason))
	default:
		fmt.Fprintln(table, "rollout\tnone")
	}
	if failure := cmp.Or(s.StoreError, s.PublishError); failure != "" {
		fmt.Fprintf(table, "store\t%s\n", printable(failure))
	}
	fmt.Fprintln(table, "\nNODE\tSTAGE\tSTATE\tREJECTED")
	for _, n := range s.Nodes {
		state, rejected := "on the stable version", "-"
		switch {
		case n.Silent:
			state = "silent"
		case !n.Acted:
			state = "behind"
		case n.Rejection.Version != "" && (n.Rejection.Version == s.Stable.ID || n.Reached):
			state = "rejects it"
		case s.Stable.ID == "" && !n.Reached:
			state = "has no version"
		case n.Reached:
			state = "on the candidate"
		}
		if n.Rejection.Version != "" {
			rejected = n.Rejection.Version + ": " + n.Rejection.Reason
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", printable(n.Node.Name), printable(cmp.Or(n.Node.Labels[config.StageLabel], "-")), state, printable(rejected))
	}
}
