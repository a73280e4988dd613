package main

import (
	"io"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/feedd/feedd/server/config"
)

// setting is a flag that overrides a key of the config file.
type setting struct {
	flag, key, usage string
}

// The groups of settings that commands choose from. One whose usage names no `VALUE` is a switch.
var (
	catalogSettings = []setting{
		{"catalog", "catalog", "the catalog's `URI`, or its name in the config file or .pyiceberg.yaml"},
		{"property", "properties", "a catalog or storage property as `NAME=VALUE`, such as s3.endpoint=http://localhost:9000 (repeatable)"},
		{"relocate", "relocate", "`OLD=NEW` reads files recorded under OLD from NEW (repeatable)"},
	}
	branchSettings = []setting{
		{"branch", "branch", "the `BRANCH` to read (default main)"},
	}
	viewSettings = []setting{
		{"key", "key", "the `COLUMNS` that pair a removed and an added row into an update"},
		{"columns", "columns", "the `COLUMNS` to deliver (default all)"},
		{"exclude-columns", "exclude_columns", "leave these `COLUMNS` out, and with them the updates that touch no other"},
		{"filter", "filter", "deliver only rows for which `EXPR` holds, such as \"origin = 'LHR' AND delay_min > 30\""},
		{"ops", "ops", "deliver only these `OPS` of insert, update and delete"},
		{"upsert", "upsert", "deliver equality deletes as keys alone, and read no old rows"},
		{"trust-compactions", "trust_compactions", "take replace commits to change no row, and read none of their files"},
		{"verify-rewrites", "verify_rewrites", "check compactions, as is the default"},
	}
	followSettings = []setting{
		{"poll", "poll", "the `TIME` between two looks at the catalog (default 1s, and up to 30s while the table is idle)"},
		{"on-lost-history", "on_lost_history", "the `POLICY` when the position has expired: stop, or reset to today's rows (default stop)"},
	}
	guessSettings = []setting{
		{"guess-version", "guess_version", "follow the newest metadata file in the folder of a catalog's table, although its commit may have failed"},
	}
	engineSettings = []setting{
		{"memory", "memory", "the `SIZE` of the memory budget, past which diffs spill to disk (default 256MiB)"},
		{"threads", "threads", "use at most `N` cores for diffs (default all)"},
	}
	logSettings = []setting{
		{"log-level", "log.level", "log from this `LEVEL` up: debug, info, warn or error (default info)"},
		{"log-format", "log.format", "the logs' `FORMAT`: text or json (default text)"},
	}
)

// settings are a command's config file and the flags that override it.
type settings struct {
	file   string
	values []*settingValue
}

func (s *settings) bind(flags *pflag.FlagSet, groups ...[]setting) {
	flags.StringVar(&s.file, "config", "", "the YAML `FILE` of settings, which flags override")
	for _, group := range groups {
		for _, one := range group {
			value := &settingValue{Override: config.Override{Key: one.key, Origin: "--" + one.flag}}
			flag := flags.VarPF(value, one.flag, "", one.usage)
			if _, usage := pflag.UnquoteUsage(flag); usage == one.usage {
				value.isSwitch, flag.NoOptDefVal = true, "true"
			}
			s.values = append(s.values, value)
		}
	}
}

// load reads the file as it is now.
func (s *settings) load() (config.Config, error) {
	var overrides []config.Override
	for _, value := range s.values {
		if len(value.Values) > 0 {
			overrides = append(overrides, value.Override)
		}
	}
	return config.Load(s.file, overrides)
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
