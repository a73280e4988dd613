// Package spool holds data that may not fit in memory.
//
// A [Blob] is a sequence of bytes whose pages stay in memory while a budget has room,
// and go to a [Disk] after that. A [Sorter] sorts any number of records in a
// Blob. Nothing here ever waits for memory, so one user cannot block another,
// and where the bytes were makes no difference to what is read back.
package spool

import (
	"sync"

	"github.com/feedd/feedd/differ/internal/budget"
)

// Space is where blobs keep their pages. Without Memory, they all go to the disk.
type Space struct {
	Memory *budget.Budget
	Disk   *Disk
	// Group, if set, gets every blob and sorter that is made in the space.
	Group *Group
}

// Group is the blobs and sorters of one piece of work. The zero value is empty.
type Group struct {
	mu      sync.Mutex
	members []member
}

type member interface {
	Spill()
	Close()
}

func (g *Group) add(m member) {
	if g != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.members = append(g.members, m)
	}
}

// Spill gives back the memory of all members, which nothing may use meanwhile.
func (g *Group) Spill() { g.each(member.Spill) }

// Close closes all members.
func (g *Group) Close() { g.each(member.Close) }

func (g *Group) each(do func(member)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, m := range g.members {
		do(m)
	}
}
