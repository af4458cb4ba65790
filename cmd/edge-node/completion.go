package main

import (
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// addCompletion adds the completion command, and says what each argument and flag takes.
func addCompletion(root *cobra.Command) {
	completeTree(root)
	root.InitDefaultCompletionCmd()
	if cmd, _, err := root.Find([]string{"completion"}); err == nil {
		// Otherwise a misspelt shell gets the help, and success, and that is saved as its script.
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, func(cmd *cobra.Command, _ []string) error {
			return fmt.Errorf("use %q with bash, zsh, fish or powershell", cmd.CommandPath())
		}
	}
}

// completeTree goes by the placeholders in the help, such as FILE, so that the two cannot disagree.
func completeTree(cmd *cobra.Command) {
	if cmd.ValidArgsFunction == nil && cmd.ValidArgs == nil {
		_, placeholders, _ := strings.Cut(cmd.Use, " ")
		first, _, _ := strings.Cut(placeholders, " ")
		complete := completerFor(cmd.Name(), strings.Trim(first, "[]"))
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return complete(cmd, args, typed)
		}
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if placeholder, _ := pflag.UnquoteUsage(flag); placeholder != "" {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, completerFor(flag.Name, placeholder)) // fails if it has its own
		}
	})
	for _, sub := range cmd.Commands() {
		completeTree(sub)
	}
}

// completerFor takes the name of a command or of a flag.
func completerFor(name, placeholder string) cobra.CompletionFunc {
	switch {
	case name == "check" || name == "apply" || name == "config":
		return cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
	case name == "interface":
		return completeInterface
	case placeholder == "DIR":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case placeholder == "FILE" || placeholder == "CAPTURE" || placeholder == "OUT.pcap":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	}
	return cobra.NoFileCompletions
}

func completeInterface(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	interfaces, _ := net.Interfaces() // without them there is nothing to offer
	for _, i := range interfaces {
		names = append(names, i.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
