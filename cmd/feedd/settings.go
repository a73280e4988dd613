package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/feedd/feedd/server/config"
)

// settings are a command's config file and the flags that override it.
type settings struct {
	file   string
	flags  *pflag.FlagSet
	values []*settingValue
	// topOnly is for a command that must see each table as a server with the same flags would.
	topOnly bool
}

func (s *settings) bind(flags *pflag.FlagSet, groups ...[]setting) {
	s.flags = flags
	flags.StringVar(&s.file, "config", "", "the YAML `FILE` of settings, which flags override")
	for _, group := range groups {
		for _, one := range group {
			value := &settingValue{Override: config.Override{Key: one.key, Origin: "--" + one.flag, TopOnly: s.topOnly}}
			flag := flags.VarPF(value, one.flag, "", one.usage)
			if _, usage := pflag.UnquoteUsage(flag); usage == one.usage {
				value.isSwitch, flag.NoOptDefVal = true, "true"
			}
			s.values = append(s.values, value)
		}
	}
}

// load reads the file as it is now. A server's variables count even where the command has no flag for them,
// so that a command which is run beside a server finds its NATS, its checkpoints and its view of each table.
func (s *settings) load() (config.Config, error) {
	var overrides []config.Override
	for _, one := range serverSettings {
		if name, value := variableOf(one.flag); value != "" && s.flags.Lookup(one.flag) == nil {
			overrides = append(overrides, config.Override{Key: one.key, Origin: name, Values: []string{value}, TopOnly: true})
		}
	}
	return config.Load(s.file, append(overrides, s.given()...))
}

// given returns the overrides of the command's own flags.
func (s *settings) given() (overrides []config.Override) {
	for _, value := range s.values {
		if len(value.Values) > 0 {
			overrides = append(overrides, value.Override)
		}
	}
	return overrides
}

// settingValue keeps a flag's text for package config to read, as it reads the file's.
type settingValue struct {
	config.Override
	isSwitch bool
}

func (v *settingValue) Set(text string) error {
	v.Values = append(v.Values, text)
	return nil
}

func (v *settingValue) String() string { return "" }

func (v *settingValue) Type() string {
	if v.isSwitch {
		return "bool"
	}
	return "string"
}

func newLogger(settings config.Log, out io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: settings.Level}
	if settings.Format == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}

// variableOf returns the name and the value of a flag's variable.
func variableOf(flag string) (name, value string) {
	name = "FEEDD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
	return name, strings.TrimRight(os.Getenv(name), "\r\n")
}

// readEnvironment gives each flag that is not on the command line the value of its FEEDD_* variable.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable, value := variableOf(flag.Name)
		if err != nil || flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if flag.Value.Type() == "bool" {
			if on, err := config.ParseBool(value); err == nil {
				value = strconv.FormatBool(on)
			}
		}
		if setting, ok := flag.Value.(*settingValue); ok {
			setting.Origin = variable
		}
		if flag.Changed = true; flag.Value.Set(value) != nil {
			err = fmt.Errorf("%s is not a value that --%s takes", variable, flag.Name)
		}
	})
	return err
}
