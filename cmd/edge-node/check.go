package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/edgecode"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/savedrequest"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
	"github.com/foreshore-go/foreshore/waf"
)

func checkCommand() *cobra.Command {
	var request, client string
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Report every error in a configuration file, or which of its rules a request sets off",
		Args:  arguments(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := config.Load(args[0])
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			if request != "" {
				return explain(out, &c, request, client)
			}
			if err := edgecode.Check(cmd.Context(), filepath.Dir(args[0]), c.Sites); err != nil {
				return err
			}
			fmt.Fprintf(out, "%s: ok\n", args[0])
			if len(c.Sites) == 0 && c.Node.Root != "" {
				fmt.Fprintf(out, "  no sites: they come from %s\n", c.Node.Root)
			}
			for _, s := range c.Sites {
				fmt.Fprintf(out, "  %s: %s -> %s%s%s\n", s.Name, someHosts(s.Hosts), describeWorker(s.Worker), someOrigins(s.Origins), describeWAF(s.WAF))
			}
			for _, z := range c.Zones {
				fmt.Fprintf(out, "  zone %s: serial %d, %d records\n", z.Name, z.Data.Serial(), z.Data.Records())
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&request, "request", "", "show the firewall rules that the HTTP request in `FILE` sets off")
	cmd.Flags().StringVar(&client, "client", "192.0.2.1", "the `ADDRESS` that the request comes from")
	return cmd
}

func describeWorker(w *config.Worker) string {
	if w == nil {
		return ""
	}
	return printable(w.File) + " -> "
}

func describeWAF(w *config.WAF) string {
	if w == nil {
		return ""
	}
	logOnly := ""
	if w.Mode == config.Log {
		logOnly = ", all only logging"
	}
	return fmt.Sprintf(" (own rules: %d, OWASP rules: %s%s)", w.OwnRules, w.CRSMode, logOnly)
}

func explain(out io.Writer, c *config.Config, path, client string) error {
	from, err := netip.ParseAddr(client)
	if err != nil {
		return fmt.Errorf("--client: %q is not an IP address", client)
	}
	r, err := savedrequest.Read(path)
	if err != nil {
		return err
	}
	r.RemoteAddr = netip.AddrPortFrom(from, 50000).String()
	node := c.WithDefaults().Node
	listener := cmp.Or(node.HTTP, node.HTTPS)
	if r.URL.Scheme == "https" || r.ProtoMajor >= 2 || node.HTTP == "" {
		r.TLS, listener = &tls.ConnectionState{}, cmp.Or(node.HTTPS, node.HTTP)
	}
	if local, err := net.ResolveTCPAddr("tcp", listener); err == nil {
		r = r.WithContext(context.WithValue(r.Context(), http.LocalAddrContextKey, local))
	}
	s := site.Claimant(c.Sites, r.Host)
	if s == nil {
		return fmt.Errorf("%s: no site has the host %q: give the request a Host header that one claims", path, r.Host)
	}
	if s.WAF == nil {
		fmt.Fprintf(out, "site %s: passed, as it has no firewall\n", s.Name)
		return nil
	}
	firewall, err := s.WAF.New(&c.Node, waf.Options{LookupBot: site.OfflineBotLookup(s, &c.Node)})
	if err != nil {
		return err
	}
	return printExplanation(out, s.Name, firewall.Explain(r))
}

func printExplanation(out io.Writer, site string, e waf.Explanation) error {
	verdict := "passed"
	if e.Blocked {
		verdict = fmt.Sprintf("blocked with %d", e.Status)
	}
	if len(e.Events) == 0 {
		fmt.Fprintf(out, "site %s: %s, and no rule fires\n", site, verdict)
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "site %s: %s, anomaly score %d\n\nRULE\tACTION\tSCORE\tFIELD\tVALUE\tMESSAGE\n", site, verdict, e.Score)
	for _, event := range e.Events {
		action := string(event.Action)
		if event.Simulated && event.Action != waf.Log {
			action = "would " + action
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\n", event.Rule, action, event.Score, cmp.Or(event.Field, "-"), cmp.Or(event.Value, "-"), cmp.Or(event.Message, "-"))
	}
	return table.Flush()
}
