package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/feedd/feedd/differ"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/server/config"
	"github.com/feedd/feedd/server/sources"
	"github.com/feedd/feedd/watcher"
)

// openedFeed is the feed of a command that reads one table. Its defaults are the table's settings.
type openedFeed struct {
	*feed.Feed
	// config is the command's, and settings are the table's.
	config   config.Config
	settings config.Settings
	closers  []func()
}

// tableNeed is how much of a table a command needs.
type tableNeed int

const (
	// nameOnly makes a feed that cannot be read, of a table that need not exist.
	nameOnly tableNeed = iota
	currentVersion
	everyVersion
)

// following is what a command needs that may follow its table.
func following(follow bool) tableNeed {
	if follow {
		return everyVersion
	}
	return currentVersion
}

// openFeed loads the settings, and finds TABLE.
func (s *settings) openFeed(ctx context.Context, table string, needed tableNeed) (*openedFeed, error) {
	loaded, err := s.load()
	if err != nil {
		return nil, err
	}
	return openFeed(ctx, loaded, table, needed)
}

func openFeed(ctx context.Context, settings config.Config, table string, needed tableNeed) (*openedFeed, error) {
	opened := &openedFeed{config: settings}
	if err := opened.open(ctx, settings, table, needed); err != nil {
		opened.Close()
		return nil, err
	}
	return opened, nil
}

func (o *openedFeed) open(ctx context.Context, settings config.Config, table string, needed tableNeed) error {
	catalogs := sources.NewCatalogs()
	catalogs.Guess = needed != everyVersion || settings.OverridesEntries("guess_version") && settings.Guesses()
	o.closers = append(o.closers, catalogs.Close)
	source, err := catalogs.Find(ctx, settings, table)
	if err != nil {
		return err
	}
	defaults, err := source.Settings.Options()
	if err != nil {
		return err
	}
	defaults.From, defaults.Logger = feed.Position{}, newLogger(settings.Log, os.Stderr)
	if needed != everyVersion && !settings.HasFlag("on_lost_history") {
		defaults.ResetOnLostHistory = false // the file and the environment may be a server's
	}
	var versions feed.Source
	if needed != nameOnly {
		version, err := source.Catalog.Load(ctx, source.Table, nil)
		if err != nil {
			return err
		}
		if version.IsGuess() && needed == currentVersion {
			fmt.Fprintf(os.Stderr, "feedd: took %q, the newest file in the folder; only --catalog can tell whether its commit succeeded\n", version.MetadataLocation())
		}
		versions = feed.Fixed(version)
	}
	if needed == everyVersion {
		polls := watcher.New(watcher.Options{Logger: defaults.Logger})
		o.closers = append(o.closers, polls.Close)
		versions = polls.Watch(source.Catalog, source.Table, time.Duration(source.Settings.Poll))
	}
	options := settings.Engine("")
	options.Following, options.OneReader = needed == everyVersion, true
	engine, err := differ.New(options)
	if err != nil {
		return err
	}
	limitMemory(ctx, settings).engine.Store(engine)
	o.closers = append(o.closers, func() { _ = engine.Close() })
	o.settings = source.Settings
	o.Feed = feed.New(source.Name, versions, engine, defaults)
	sources.ConsultServer(o.Feed, settings)
	return nil
}

// Close ends the polls, and removes spill files.
func (o *openedFeed) Close() {
	for _, closer := range slices.Backward(o.closers) {
		closer()
	}
}
