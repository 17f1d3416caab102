// Command rollupd turns events into exact hour, day and month totals. It is
// both the server and its command-line client.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	_ "time/tzdata" // Zones must load on hosts that have no zone files.

	"github.com/alecthomas/kong"
)

// errUsage marks an error in how the command was called, which exits with 2.
var errUsage = errors.New("wrong usage")

// usageError is errUsage with a message of its own.
type usageError struct{ error }

func (usageError) Is(target error) bool { return target == errUsage }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

type cli struct {
	Remote remote `embed:"" group:"Server to talk to (not for serve):"`
	Yes    bool   `short:"y" help:"Do not ask before what cannot be undone. Only a terminal is asked."`

	Serve      serveCmd      `cmd:"" help:"Run the server."`
	Import     importCmd     `cmd:"" help:"Count the rows of files."`
	Query      queryCmd      `cmd:"" help:"Show a series' totals."`
	Reconcile  reconcileCmd  `cmd:"" help:"Audit the totals against the ledger, or the ledger against a file."`
	Series     seriesCmd     `cmd:"" help:"List, define and delete series."`
	Events     eventsCmd     `cmd:"" help:"Look up, export and void events, and retry rejects."`
	Statements statementsCmd `cmd:"" help:"Save a month's totals for good, and read them."`
	Plugins    pluginsCmd    `cmd:"" help:"Manage WebAssembly aggregators."`
	Keys       keysCmd       `cmd:"" help:"Manage API keys."`
	Status     statusCmd     `cmd:"" help:"Show the backlog, the stores and the nodes."`
	Ready      readyCmd      `cmd:"" help:"Exit with 0 if the server on this host is ready."`
	Drain      drainCmd      `cmd:"" help:"Stop ingest on a node and wait until its journal is empty."`
	Backup     backupCmd     `cmd:"" help:"Copy the embedded store while it serves."`
	Move       moveCmd       `cmd:"" help:"Copy the embedded store into MySQL, to move to real servers."`
	Version    versionCmd    `cmd:"" help:"Print the version."`
}

const description = `Exact hour, day and month totals from a flow of events.

Examples:

  rollupd serve --demo
  rollupd import orders.csv --sign-code orders
  rollupd query orders --granularity month`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], newConsole(os.Stdin, os.Stdout, os.Stderr)))
}

// run executes one command line and returns its exit code.
func run(ctx context.Context, args []string, con *console) int {
	err := execute(ctx, args, con)
	if err == nil {
		return 0
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	for line := range strings.Lines(err.Error() + adviceFor(err)) {
		if !strings.HasPrefix(line, " ") { // An indented line goes on from the one above.
			line = "rollupd: " + line
		}
		con.notef("%s", strings.TrimSuffix(line, "\n"))
	}
	if errors.Is(err, errUsage) {
		return 2
	}
	return 1
}

func newParser(root *cli, con *console) *kong.Kong {
	return kong.Must(root,
		kong.Name("rollupd"), kong.Description(description), kong.Writers(con.out, con.err),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.WithHyphenPrefixedParameters(true), // for --time-shift -10m
		kong.PostBuild(func(k *kong.Kong) error {
			nameVariables(k.Model.Node, "ROLLUPD")
			return nil
		}))
}

func execute(ctx context.Context, args []string, con *console) error {
	switch {
	case len(args) == 0:
		return usagef("name a command, such as serve, import or query; see rollupd --help")
	case args[0] == "help":
		args = append(args[1:], "--help")
	case args[0] == "--version":
		args = []string{"version"}
	}
	var root cli
	parsed, err := newParser(&root, con).Parse(args)
	if err != nil {
		return usagef("%s; see --help", withoutInput(err.Error(), args))
	}
	if err := refuseMisplacedSecrets(parsed); err != nil {
		return err
	}
	if parsed.Command() == "serve" {
		for _, step := range parsed.Path {
			// Passing over "serve --key" would leave open a server that its
			// operator believes to be locked.
			if slices.Contains(parsed.Model.Flags, step.Flag) {
				return usagef("--%s is not for serve, which takes --listen, --admin-key and --tls-cert", step.Flag.Name)
			}
		}
	}
	if !root.Yes {
		if err := con.confirm(ctx, parsed.Selected().Target.Addr().Interface()); err != nil {
			return err
		}
	}
	parsed.BindTo(ctx, (*context.Context)(nil))
	if err := parsed.BindToProvider(root.Remote.connect); err != nil {
		return err
	}
	return parsed.Run(con)
}

// nameVariables gives each flag an environment variable. Those of commands
// other than serve carry the command's name: otherwise a server's own
// ROLLUPD_TIMEZONE would make "series set" change a series' zone unasked.
func nameVariables(node *kong.Node, prefix string) {
	for _, flag := range node.Flags {
		if flag.Name != "help" && len(flag.Envs) == 0 {
			flag.Envs = []string{strings.ToUpper(strings.ReplaceAll(prefix+"_"+flag.Name, "-", "_"))}
			flag.Tag.Envs = flag.Envs
		}
	}
	for _, child := range node.Children {
		if child.Name == "serve" {
			nameVariables(child, prefix)
		} else {
			nameVariables(child, prefix+"_"+child.Name)
		}
	}
}

// examples formats command lines for the end of a command's help.
func examples(lines ...string) string {
	return "Examples:\n\n  " + strings.Join(lines, "\n  ")
}
