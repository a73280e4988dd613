package sources

import (
	"github.com/feedd/feedd/checkpoint/file"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/server/config"
)

// ConsultServer lets a command's feed go by what a server with these settings has withheld, if its checkpoints are in a folder here.
func ConsultServer(f *feed.Feed, settings config.Config) {
	// Such a store holds no lock and no open file.
	if store, err := file.OpenBeside(settings.CheckpointDir()); err == nil {
		f.Consult(store)
	}
}
