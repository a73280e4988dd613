package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/feedd/feedd/server/config"
)

const referenceHead = `# Reference

This page is the output of ` + "`feedd reference`" + `, and a test keeps it current.
[configuration.md](configuration.md) says how files, variables and flags combine. A subcommand also takes the flags of its command.
`

const flagTableHead = "\n| Flag | Meaning |\n|---|---|\n"

func newReferenceCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "reference",
		Short: "Print every command, flag and config key, as Markdown",
		Args:  needs(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := io.WriteString(command.OutOrStdout(), reference(command.Root()))
			return err
		},
	}
}

func reference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString(referenceHead + "\n## Commands\n")
	commands := listedCommands(root)
	common := commonFlags(commands)
	for _, command := range commands {
		describeCommand(&page, command, common)
	}
	page.WriteString("\n## Common flags\n" + flagTableHead)
	for _, name := range slices.Sorted(maps.Keys(common)) {
		page.WriteString(common[name])
	}
	page.WriteString("\n## Config file\n")
	for _, section := range config.Reference() {
		if section.Key != "" {
			fmt.Fprintf(&page, "\n### `%s`\n", section.Key)
		}
		if text := strings.TrimSpace(section.Doc + " " + section.More); text != "" {
			fmt.Fprintf(&page, "\n%s\n", markdown(text))
		}
		page.WriteString("\n| Key | Type | Meaning |\n|---|---|---|\n")
		for _, entry := range section.Entries {
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", entry.Key, entry.Type, markdown(entry.Doc))
		}
	}
	return page.String()
}

// listedCommands returns the commands below parent, each before its own.
func listedCommands(parent *cobra.Command) (commands []*cobra.Command) {
	for _, command := range parent.Commands() {
		// Cobra adds these two, and each help flag, only when it runs.
		if !command.Hidden && command.Name() != "help" && command.Name() != "completion" {
			commands = append(append(commands, command), listedCommands(command)...)
		}
	}
	return commands
}

func listedFlags(command *cobra.Command) (flags []*pflag.Flag) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden && flag.Name != "help" {
			flags = append(flags, flag)
		}
	})
	return flags
}

// commonFlags returns, for each flag that three or more commands describe alike, the row that most of them have.
func commonFlags(commands []*cobra.Command) map[string]string {
	uses, common := map[string]int{}, map[string]string{}
	for _, command := range commands {
		for _, flag := range listedFlags(command) {
			row := describeFlag(flag)
			if uses[row]++; uses[row] > max(2, uses[common[flag.Name]]) {
				common[flag.Name] = row
			}
		}
	}
	return common
}

func describeCommand(page *strings.Builder, command *cobra.Command, common map[string]string) {
	fmt.Fprintf(page, "\n### `%s %s`\n\n%s.\n", command.Parent().CommandPath(), command.Use, markdown(command.Short))
	var own, shared []string
	for _, flag := range listedFlags(command) {
		if row := describeFlag(flag); row == common[flag.Name] {
			shared = append(shared, "`--"+flag.Name+"`")
		} else {
			own = append(own, row)
		}
	}
	if len(own) > 0 {
		page.WriteString(flagTableHead + strings.Join(own, ""))
	}
	if len(shared) > 0 {
		fmt.Fprintf(page, "\n[Common flags](#common-flags): %s.\n", strings.Join(shared, ", "))
	}
}

func describeFlag(flag *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(flag)
	switch flag.DefValue {
	case "", "0", "0s", "0B", "false", "[]":
	default:
		usage += " (default " + flag.DefValue + ")"
	}
	return fmt.Sprintf("| `%s` | %s |\n", strings.TrimSpace("--"+flag.Name+" "+value), markdown(usage))
}

func markdown(text string) string {
	return strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`).Replace(text)
}
