package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/caching"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
)

func purgeCommand() *cobra.Command {
	var (
		p             caching.Purge
		dataDir, file string
		asJSON        bool
	)
	cmd := &cobra.Command{
		Use:   "purge [URL...]",
		Short: "Remove responses from the cache of every node",
		Long: `Remove responses from the cache of every node, and from the reserve.

It fails, and names them, if it could not reach some. It is safe to repeat.`,
		Example: `  edge-node purge https://shop.example/ https://shop.example/list?page=2
  edge-node purge --prefix https://shop.example/images/
  edge-node purge --site shop --tag product-42`,
		RunE: func(cmd *cobra.Command, urls []string) (err error) {
			if p.URLs = urls; file != "" {
				if urls, err = readURLs(file, cmd.InOrStdin()); err != nil {
					return fmt.Errorf("--file: %w", err)
				}
				p.URLs = append(p.URLs, urls...)
			}
			if len(p.URLs)+len(p.Prefixes)+len(p.Hosts)+len(p.Tags) == 0 && !p.Everything {
				return errors.New("nothing to purge: give a URL, --file, --prefix, --host, --tag or --everything")
			}
			result, err := control.Purge(cmd.Context(), dataDir, p)
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), result)
			} else {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "nodes asked: %d, responses purged: %d\n", result.Nodes, result.Purged)
				if len(result.Away) > 0 {
					printer(cmd)("away, and will apply it when they are back: " + strings.Join(result.Away, ", "))
				}
			}
			return errors.Join(err, incomplete(result))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&p.Site, "site", "", "the site's `NAME`, which --tag and --everything need if there are several")
	flags.StringVar(&file, "file", "", "purge the URL on each line of `FILE`, or of standard input for -")
	flags.StringArrayVar(&p.Prefixes, "prefix", nil, "purge all that starts with this `URL`")
	flags.StringArrayVar(&p.Hosts, "host", nil, "purge all of this `HOST`")
	flags.StringSliceVar(&p.Tags, "tag", nil, "purge all that has this `TAG` in Cache-Tag or Surrogate-Key")
	flags.BoolVar(&p.Everything, "everything", false, "purge the whole site")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	addDataDirFlag(cmd, &dataDir)
	return cmd
}

func readURLs(path string, stdin io.Reader) (urls []string, err error) {
	const maxSize = 2 << 20
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		stdin = file
	}
	data, err := io.ReadAll(io.LimitReader(stdin, maxSize+1))
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s is over the limit of %d MiB: split it, or purge by prefix", path, maxSize>>20)
	}
	for line := range strings.Lines(config.PlainText(data)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			urls = append(urls, line)
		}
	}
	if err == nil && urls == nil {
		err = fmt.Errorf("%s lists no URL", path)
	}
	return urls, err
}

func incomplete(result caching.PurgeResult) error {
	var places []string
	for _, name := range slices.Sorted(maps.Keys(result.Unreached)) {
		places = append(places, fmt.Sprintf("\n  node %s: %s", name, result.Unreached[name]))
	}
	if result.ReserveError != "" {
		places = append(places, "\n  the reserve: "+result.ReserveError)
	}
	if result.LogError != "" {
		places = append(places, "\n  the root, which keeps it for nodes that are away: "+result.LogError)
	}
	if len(places) == 0 {
		return nil
	}
	if result.Logged && result.ReserveError == "" {
		return fmt.Errorf("the purge is incomplete until these reach the root again:%s", strings.Join(places, ""))
	}
	return fmt.Errorf("the purge is incomplete, so repeat it when these are back:%s", strings.Join(places, ""))
}
