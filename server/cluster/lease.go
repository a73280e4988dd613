package cluster

import (
	"encoding/binary"
	"encoding/json"

	"github.com/zeebo/xxh3"

	"github.com/feedd/feedd/change"
)

const leaseVersion = 1

// tableID stands for a table's name, which keeps a lease small. Tables that collide merely move together.
type tableID uint64

func idOf(table string) tableID { return tableID(xxh3.HashString(table)) }

// lease is what one replica tells the others.
type lease struct {
	key, name string
	// tables has the offered tables, with true for those that are claimed.
	tables map[tableID]bool
}

type storedLease struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Offers  []byte `json:"offers"`
	Claims  []byte `json:"claims"`
}

func (l lease) marshal() ([]byte, error) {
	stored := storedLease{Version: leaseVersion, Name: l.name}
	for id, claimed := range l.tables {
		if claimed {
			stored.Claims = binary.LittleEndian.AppendUint64(stored.Claims, uint64(id))
		} else {
			stored.Offers = binary.LittleEndian.AppendUint64(stored.Offers, uint64(id))
		}
	}
	return json.Marshal(stored)
}

func parseLease(key string, data []byte) (lease, error) {
	var stored storedLease
	err := json.Unmarshal(data, &stored)
	if stored.Version > leaseVersion {
		return lease{}, change.Errorf(change.Unsupported, "the lease of replica %q has version %d and this feedd reads version %d: upgrade feedd", stored.Name, stored.Version, leaseVersion)
	}
	if err != nil || stored.Version < 1 || len(stored.Offers)%8 != 0 || len(stored.Claims)%8 != 0 {
		return lease{}, change.Errorf(change.Damaged, "the key %q among the leases was not written by feedd", key)
	}
	l := lease{key: key, name: stored.Name, tables: make(map[tableID]bool, (len(stored.Offers)+len(stored.Claims))/8)}
	for claimed, ids := range map[bool][]byte{false: stored.Offers, true: stored.Claims} {
		for ; len(ids) > 0; ids = ids[8:] {
			l.tables[tableID(binary.LittleEndian.Uint64(ids))] = claimed
		}
	}
	return l, nil
}

// outranks orders replicas for a table by rendezvous hashing, so that a join or a death moves only the tables it must.
func (l lease) outranks(other lease, id tableID) bool {
	if l.name == other.name {
		return xxh3.HashStringSeed(l.key, uint64(id)) > xxh3.HashStringSeed(other.key, uint64(id))
	}
	return xxh3.HashStringSeed(l.name, uint64(id)) > xxh3.HashStringSeed(other.name, uint64(id))
}

// placement says whether a table belongs with this replica, and whether a peer claims it.
func (l lease) placement(id tableID, peers []lease) (belongs, peerClaims bool) {
	belongs = true
	for _, peer := range peers {
		if claimed, offered := peer.tables[id]; offered {
			belongs = belongs && !peer.outranks(l, id)
			peerClaims = peerClaims || claimed
		}
	}
	return belongs, peerClaims
}
