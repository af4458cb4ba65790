package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	shellwords "mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/foreshore-go/foreshore/internal/testlab/manual"
)

// systemPrograms are the others that the manual may call. Only the repository's paths among their arguments are checked.
var systemPrograms = []string{"cat", "cp", "curl", "export", "git", "install", "ip", "mkdir", "openssl", "systemctl", "tcpdump", "useradd"}

// script returns a block's commands, or nil if it has none. In a transcript they follow "$ ".
func script(t *testing.T, block manual.Block) *syntax.File {
	text := block.Text
	switch {
	case block.NotChecked != "", block.Language != "sh" && block.Language != "console":
		return nil
	case block.Language == "console":
		text = strings.ReplaceAll("\n"+regexp.MustCompile(`(?m)^[^$\n].*`).ReplaceAllString(text, ""), "\n$ ", "\n")
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), block.Place.String())
	assert.NoError(t, err)
	return file
}

// callsIn returns the words of each command, with nothing run.
func callsIn(t *testing.T, file *syntax.File) (calls [][]string) {
	inert := &shellwords.Config{CmdSubst: func(io.Writer, *syntax.CmdSubst) error { return nil }, ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", nil }}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			words, err := shellwords.Fields(inert, call.Args...)
			if assert.NoError(t, err, file.Name) && len(words) > 0 {
				calls = append(calls, words)
			}
		}
	}
	return calls
}

// nodeArguments returns what follows the program's name, if a command starts edge-node.
func nodeArguments(words []string) ([]string, bool) {
	if len(words) >= 3 && slices.Equal(words[:3], []string{"go", "run", "./cmd/edge-node"}) {
		return words[3:], true
	}
	return words[1:], filepath.Base(words[0]) == "edge-node"
}

func wholeCommandTree() *cobra.Command {
	root := rootCommand()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	return root
}

// commandChecker checks the commands of one block or span.
type commandChecker struct {
	root, dir string
	// isSynopsis allows placeholders, and arguments that are left out.
	isSynopsis bool
}

func (c *commandChecker) check(words []string) error {
	if args, isNode := nodeArguments(words); isNode {
		return c.checkNode(args)
	}
	switch program := words[0]; {
	case program == "sudo":
		return c.check(words[1:])
	case program == "cd":
		c.dir = words[1]
		return nil
	case program == "go":
		return c.checkGo(words[1:])
	case program == "bench/run" && len(words) > 1 && words[1] != "NAME":
		return c.checkPackage("run", "./bench/"+words[1], words[2:])
	case !slices.Contains(systemPrograms, program) && !strings.Contains(program, "/"):
		return fmt.Errorf("%q is not a program that the test knows", program)
	}
	for _, word := range words {
		if top, _, isPath := strings.Cut(word, "/"); isPath && top != "" && top != "." && c.has(top) && !c.has(word) {
			return fmt.Errorf("there is no %s", word)
		}
	}
	return nil
}

func (c *commandChecker) has(path string) bool {
	_, err := os.Stat(filepath.Join(c.root, c.dir, path))
	return err == nil
}

func (c *commandChecker) checkNode(args []string) error {
	cmd, rest, err := wholeCommandTree().Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if c.isSynopsis {
		for i, word := range rest {
			if name, isFlag := strings.CutPrefix(word, "--"); isFlag && cmd.Flag(strings.Split(name, "=")[0]) == nil {
				return fmt.Errorf("%s has no flag %s", cmd.CommandPath(), word)
			} else if i == 0 && cmd.HasSubCommands() && word[0] != '-' && word != strings.ToUpper(word) {
				return fmt.Errorf("%s has no command %s", cmd.CommandPath(), word)
			}
		}
		return nil
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	if !cmd.Runnable() {
		return fmt.Errorf("%s needs one of its commands", cmd.CommandPath())
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func (c *commandChecker) checkGo(args []string) error {
	for i, word := range args {
		target, _, _ := strings.Cut(word, "@")
		if rest, isOurs := strings.CutPrefix(target, "github.com/foreshore-go/foreshore/"); isOurs {
			return (&commandChecker{root: c.root}).checkPackage(args[0], rest, nil)
		} else if strings.HasPrefix(target, "./") && args[i-1] != "-o" {
			return c.checkPackage(args[0], target, args[1:])
		}
	}
	return nil
}

// checkPackage checks that a package exists, and that it declares the flags and tests that are asked of it.
func (c *commandChecker) checkPackage(verb, target string, args []string) error {
	if tree, isTree := strings.CutSuffix(target, "/..."); isTree && c.has(tree) {
		return nil
	}
	paths, err := filepath.Glob(filepath.Join(c.root, c.dir, target, "*.go"))
	var source []byte
	for _, path := range paths {
		text, readErr := os.ReadFile(path)
		source, err = append(source, text...), errors.Join(err, readErr)
	}
	declares := func(pattern string) bool { return regexp.MustCompile(pattern).Match(source) }
	switch {
	case err != nil:
		return err
	case paths == nil:
		return fmt.Errorf("there is no package %s", target)
	case (verb == "run" || verb == "install") && !declares(`(?m)^package main$`):
		return fmt.Errorf("%s is not a program", target)
	}
	for i, word := range args {
		flag, isFlag := strings.CutPrefix(word, "-")
		flag, value, hasValue := strings.Cut(strings.TrimPrefix(flag, "-"), "=")
		if !hasValue && i+1 < len(args) {
			value = args[i+1]
		}
		switch {
		case !isFlag, flag == "", slices.Contains([]string{"v", "timeout", "short", "race", "count", "tags", "o", "trimpath"}, flag):
		case flag == "run" || flag == "bench":
			name, _, _ := strings.Cut(strings.Trim(value, "^$"), "/")
			if value != "NONE" && !declares(`(?m)^func (Test|Benchmark|Example)?\w*(`+name+`)`) {
				return fmt.Errorf("%s has nothing for -%s %s", target, flag, value)
			}
		case !declares(`[fF]lags?(\(\))?\.\w+\((&?[\w.]+, )?"` + regexp.QuoteMeta(flag) + `"`):
			return fmt.Errorf("%s has no flag -%s", target, flag)
		}
	}
	return nil
}

// synopsis returns the command that a span of code spells, with or without the program's name, or nil.
func synopsis(span manual.Span, commands []string) []string {
	words := strings.FieldsFunc(span.Text, func(r rune) bool { return strings.ContainsRune(" []()|", r) })
	switch {
	case len(words) < 2 || !strings.Contains(span.Text, " "):
		return nil
	case slices.Contains(commands, words[0]):
		return append([]string{"edge-node"}, words...)
	case slices.Contains([]string{"edge-node", "go", "bench/run", "sudo"}, words[0]):
		return words
	}
	return nil
}

func TestTheManualsCommandsExist(t *testing.T) {
	m := manual.Read(t)
	var commands, mentions []string
	for _, cmd := range wholeCommandTree().Commands() {
		commands = append(commands, cmd.Name())
	}
	for _, page := range m.Pages {
		for _, block := range page.Blocks {
			if file := script(t, block); file != nil {
				lines := commandChecker{root: m.Root}
				for _, words := range callsIn(t, file) {
					assert.NoError(t, lines.check(words), "%s: %s", block.Place, words)
					mentions = append(mentions, words...)
				}
			}
		}
		for _, span := range page.Spans {
			if words := synopsis(span, commands); words != nil {
				lines := commandChecker{root: m.Root, isSynopsis: true}
				assert.NoError(t, lines.check(words), "%s: %s", span.Place, span.Text)
			}
			mentions = append(mentions, regexp.MustCompile(`[\w-]+`).FindAllString(span.Text, -1)...)
		}
	}

	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !slices.Contains(mentions, cmd.Name()) {
			t.Errorf("no page names %s", cmd.CommandPath())
		}
		if cmd.Name() == "completion" {
			return // its commands and flags are cobra's
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !slices.Contains(mentions, "--"+flag.Name) {
				t.Errorf("no page names %s --%s", cmd.CommandPath(), flag.Name)
			}
		})
		for _, child := range cmd.Commands() {
			if !child.Hidden {
				visit(child)
			}
		}
	}
	visit(rootCommand())
}
