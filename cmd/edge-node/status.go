package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/caching"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/packetpath"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/plane"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
)

func statusCommand() *cobra.Command {
	return showCommand("status", "Show what a running node is doing", control.StatusPath, printStatus)
}

func printStatus(table io.Writer, s control.Status) {
	state := "serving"
	if s.Stopping {
		state = "stopping"
	}
	fmt.Fprintf(table, "state\t%s, up %s (process %d, generation %d)\n", state, time.Since(s.Started).Round(time.Second), s.PID, s.Generation)
	fmt.Fprintf(table, "http\t%s\n", cmp.Or(s.Listeners.HTTP, "off"))
	fmt.Fprintf(table, "https\t%s\n", cmp.Or(s.Listeners.HTTPS, "off"))
	fmt.Fprintf(table, "admin\t%s\n", cmp.Or(s.Listeners.Admin, "off"))
	clients, origins := s.Connections, s.OriginConnections
	fmt.Fprintf(table, "client connections\t%d open, %d accepted, %d refused, %d evicted, %d QUIC retries\n",
		clients.Open, clients.Accepted, clients.Refused, clients.Evicted, clients.QUICRetries)
	fmt.Fprintf(table, "origin connections\t%d idle, %d opened, %d reused\n", origins.Idle, origins.Opened, origins.Reused)
	if s.AccessLogDropped > 0 {
		fmt.Fprintf(table, "access log\t%d lines dropped: its destination is too slow, or failing\n", s.AccessLogDropped)
	}
	printConfiguration(table, s.Configuration, s.Sites)
	printDNS(table, s.Listeners.DNS, s.DNS)
	printPackets(table, s.Packets)
	printBalancer(table, s.Balancing)
	printCache(table, s.Cache)
	printSandboxes(table, s.Workers)
	printDefences(table, s)
	printSites(table, s.Sites)
	printOrigins(table, s.Sites)
	printWorkers(table, s.Sites)
	printCertificates(table, s.TLS)
	printCluster(table, s.Cluster, s.Cache.Tiers)
	printFirewalls(table, s.Sites)
	printHTTPFloods(table, s.Sites)
	printRateLimits(table, s.Sites)
	printCrawlers(table, s.Sites)
	if s.Packets != nil {
		packetpath.PrintRules(table, s.Packets.Rules, s.Packets.Floods)
	}
}

func printConfiguration(table io.Writer, c plane.Stats, sites []site.Stats) {
	version := cmp.Or(c.Version, "none from the root")
	if c.Candidate != "" {
		version += fmt.Sprintf(", while %s is rolled out", c.Candidate)
	} else if c.Stable != c.Version {
		version += ", though the stable one is " + cmp.Or(c.Stable, "none")
	}
	fmt.Fprintf(table, "version\t%s\n", version)
	switch {
	case c.IsRoot:
		fmt.Fprintf(table, "store\tthe root, at %s\n", c.Position)
	case c.StalenessSeconds >= 0:
		fmt.Fprintf(table, "store\ta replica of %s through %s, at %s, %.1f s stale\n", c.Root, cmp.Or(c.Upstream, "no node"), c.Position, c.StalenessSeconds)
	}
	if c.Error != "" {
		fmt.Fprintf(table, "no changes arrive\t%s\n", printable(c.Error))
	}
	if c.FileFault != "" {
		fmt.Fprintf(table, "file ignored\t%s\n", printable(c.FileFault))
	}
	if r := c.Rejection; r.Reason != "" {
		fmt.Fprintf(table, "last rejected\t%s, %s ago: %s\n", r.Version, time.Since(r.Time).Round(time.Second), printable(r.Reason))
	}
	for _, line := range describeSwitches(c) {
		fmt.Fprintf(table, "switch\t%s\n", printable(line))
	}
	for _, s := range sites {
		if s.Fault != "" {
			fmt.Fprintf(table, "broken site\t%s: %s\n", s.Name, printable(s.Fault))
		}
		for _, block := range slices.Sorted(maps.Keys(s.Panics)) {
			fmt.Fprintf(table, "panics\t%d in the %s of %s\n", s.Panics[block], block, s.Name)
		}
	}
}

func printPackets(table io.Writer, p *packetpath.Stats) {
	switch {
	case p == nil:
		fmt.Fprintln(table, "packet filter\toff")
	case p.Error != "":
		fmt.Fprintf(table, "packet filter\t%s, %s XDP: %s\n", p.Interface, p.Mode, p.Error)
	default:
		fmt.Fprintf(table, "packet filter\t%s, %s XDP: %d packets, %d dropped, %d flood rules so far\n",
			p.Interface, p.Mode, p.Packets, p.Dropped, p.FloodsFound)
		if p.NormalRate == 0 {
			fmt.Fprintln(table, "normal traffic\tnot learnt yet")
		} else {
			fmt.Fprintf(table, "normal traffic\t%.0f packets a second\n", p.NormalRate)
		}
	}
}

func printCache(table io.Writer, c caching.Stats) {
	const mebibyte = 1 << 20
	fmt.Fprintf(table, "cache\t%d responses, %.1f MiB in memory, %.1f MiB on disk, %d evicted\n",
		c.Objects, float64(c.MemoryBytes)/mebibyte, float64(c.DiskBytes)/mebibyte, c.Evictions)
	if c.Corruptions+c.DiskErrors+c.PeerFailures+c.ReserveErrors > 0 {
		fmt.Fprintf(table, "cache failures\t%d corrupt files, %d of the disk, %d of peers, %d of the reserve\n", c.Corruptions, c.DiskErrors, c.PeerFailures, c.ReserveErrors)
	}
}

func printCluster(table io.Writer, c *cluster.Stats, tiers []caching.Route) {
	if c == nil {
		return
	}
	tier := func(dataCentre string) string {
		if dataCentre != "" && !slices.ContainsFunc(c.Members, func(m cluster.Member) bool { return m.DataCentre == dataCentre }) {
			return dataCentre + " (has no node)"
		}
		return cmp.Or(dataCentre, "-")
	}
	fmt.Fprintln(table, "\nNODE\tDATA CENTRE\tWEIGHT\tPEERS\tREGIONAL TIER")
	for _, m := range c.Members {
		if m.Name == c.Name {
			m.Name += " (this one)"
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\n", m.Name, m.DataCentre, m.Weight, m.Peers, tier(m.RegionalTier))
	}
	if len(tiers) == 0 && slices.ContainsFunc(c.Members, func(m cluster.Member) bool { return m.DataCentre != c.DataCentre }) {
		fmt.Fprintln(table, "\nNo site has an upper tier yet, so each data centre asks the origins itself.")
	}
	heading := "\nSITE\tUPPER TIER\tFALLBACK\tCONNECT TIME\n"
	for _, r := range tiers {
		latency := "not measured"
		if r.LatencyMicroseconds > 0 {
			latency = (time.Duration(r.LatencyMicroseconds) * time.Microsecond).String()
		}
		fmt.Fprintf(table, "%s%s\t%s\t%s\t%s\n", heading, r.Site, tier(r.Upper), tier(r.Fallback), latency)
		heading = ""
	}
}

func printSites(table io.Writer, sites []site.Stats) {
	fmt.Fprintln(table, "\nSITE\tHOSTS\tACTIVE\tREQUESTS\tCACHE HITS\t4XX\t5XX\tFAILURES")
	for _, s := range sites {
		var clientErrors, serverErrors uint64
		for _, classes := range s.Responses {
			clientErrors += classes["4xx"]
			serverErrors += classes["5xx"]
		}
		var failures []string
		for _, cause := range slices.Sorted(maps.Keys(s.Failures)) {
			failures = append(failures, fmt.Sprintf("%s %d", cause, s.Failures[cause]))
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%d\t%s\n", cmp.Or(s.Name, "(no site)"), cmp.Or(someHosts(s.Hosts), "-"),
			s.Active, s.Requests, s.Cache["hit"]+s.Cache["stale"], clientErrors, serverErrors, cmp.Or(strings.Join(failures, ", "), "-"))
	}
}

func printFirewalls(table io.Writer, sites []site.Stats) {
	heading := "\nSITE\tFIREWALL RULE\tMATCHES\tWORK\n"
	for _, s := range sites {
		for i := 0; s.Firewall != nil && i < len(s.Firewall.Rules); i++ {
			rule := s.Firewall.Rules[i]
			if rule.Disabled {
				rule.ID += " (disabled)"
			} else if rule.Matches == 0 {
				continue
			}
			fmt.Fprintf(table, "%s%s\t%s\t%d\t%d\n", heading, s.Name, rule.ID, rule.Matches, rule.Work)
			heading = ""
		}
	}
}

func someHosts(hosts []string) string {
	const shown = 3
	if len(hosts) <= shown {
		return strings.Join(hosts, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(hosts[:shown], ", "), len(hosts)-shown)
}
