package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/feedd/feedd/server/config"
)

const referenceHead = `# Reference

This page is the output of ` + "`feedd reference`" + `, and a test keeps it current.
[configuration.md](configuration.md) says how files, variables and flags combine.
`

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
	describeCommands(&page, root)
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

func describeCommands(page *strings.Builder, parent *cobra.Command) {
	for _, command := range parent.Commands() {
		// Cobra adds these two, and each help flag, only when it runs.
		if command.Hidden || command.Name() == "help" || command.Name() == "completion" {
			continue
		}
		use := parent.CommandPath() + " " + command.Use
		fmt.Fprintf(page, "\n### `%s`\n\n%s.\n", use, markdown(command.Short))
		heading := "\n| Flag | Meaning |\n|---|---|\n"
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && flag.Name != "help" {
				fmt.Fprint(page, heading, describeFlag(flag))
				heading = ""
			}
		})
		describeCommands(page, command)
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
