package replication

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/lni/dragonboat/v4"
	"github.com/lni/dragonboat/v4/client"
	"github.com/lni/dragonboat/v4/config"
	"github.com/lni/dragonboat/v4/logger"
	"github.com/lni/dragonboat/v4/raftio"
	pb "github.com/lni/dragonboat/v4/raftpb"
	"github.com/lni/dragonboat/v4/statemachine"
	"github.com/lni/vfs"

	_ "github.com/paddock/paddock/replication/internal/stdlog" // undoes what importing Dragonboat does
)

// Raft's clock. A leader that falls silent is replaced after 500 to 1,000 ms;
// one whose connections close, at once (election.go).
const (
	tick           = 50 * time.Millisecond
	heartbeatTicks = 2
	electionTicks  = 10

	// requestTimeout only lets Dragonboat forget a request. Retries come sooner.
	requestTimeout = 30 * time.Second
	deploymentID   = 1 // clusters are told apart by the greeting
)

// A host is the member's Dragonboat. Every call to it goes through here, since
// one that races its Close panics.
type host struct {
	mu       sync.RWMutex
	nodeHost *dragonboat.NodeHost // nil unless it is running
	messages raftio.MessageHandler
	chunks   raftio.ChunkHandler
}

// hushDragonboat keeps it off stderr. Its logger factory, which can be set only
// once, is left to the application.
var hushDragonboat = sync.OnceFunc(func() {
	for _, name := range []string{
		"config", "dragonboat", "logdb", "raft", "raftpb", "registry", "rsm", "server", "settings", "transport",
	} {
		logger.GetLogger(name).SetLevel(logger.CRITICAL)
	}
})

func (h *host) start(n *Node) (err error) {
	hushDragonboat()
	h.mu.Lock()
	defer h.mu.Unlock()
	defer recoverTo(&err)
	h.nodeHost, err = dragonboat.NewNodeHost(config.NodeHostConfig{
		DeploymentID:        deploymentID,
		NodeHostDir:         "/dragonboat",
		RaftAddress:         target(n.ID()),
		RTTMillisecond:      uint64(tick.Milliseconds()),
		MaxSendQueueSize:    64 << 20,
		MaxReceiveQueueSize: 32 << 20, // for each shard, while the disk is stalled
		RaftEventListener:   leaderListener{n},
		Expert: config.ExpertConfig{
			// All that must last is in the store. With its own files in memory,
			// Dragonboat meets no disk error and pins no host name.
			FS:                  vfs.NewMem(),
			LogDBFactory:        n.store.LogDB(),
			TransportFactory:    transport{n},
			NodeRegistryFactory: registry{},
			// One Raft worker, so that all shards share each fsync.
			Engine: config.EngineConfig{ExecShards: 1, CommitShards: 1, ApplyShards: 8, SnapshotShards: 3, CloseShards: 1},
		},
	})
	if err == nil && h.nodeHost == nil {
		err = errors.New("paddock: Dragonboat failed to start")
	}
	return err
}

func recoverTo(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("paddock: Dragonboat failed to start: %v", r)
	}
}

func (h *host) close() {
	h.mu.Lock()
	nodeHost := h.nodeHost
	h.nodeHost = nil
	h.mu.Unlock()
	if nodeHost != nil {
		nodeHost.Close()
	}
}

// use calls f, unless Dragonboat is not running.
func (h *host) use(f func(*dragonboat.NodeHost) error) error {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if h.nodeHost == nil {
		return ErrClosed
	}
	return f(h.nodeHost)
}

func (h *host) startReplica(r *replica, founder bool) error {
	machine := func(_, _ uint64) statemachine.IOnDiskStateMachine { return r.machine }
	return h.use(func(nh *dragonboat.NodeHost) (err error) {
		defer recoverTo(&err)
		return nh.StartOnDiskReplica(nil, true, machine, config.Config{
			ShardID:   uint64(r.shard.ID),
			ReplicaID: uint64(r.node.ID()),
			// As it was when it joined, even after a promotion: its log says the rest.
			IsNonVoting:            !founder,
			ElectionRTT:            electionTicks,
			HeartbeatRTT:           heartbeatTicks,
			CheckQuorum:            true,
			PreVote:                true,
			OrderedConfigChange:    true,
			DisableAutoCompactions: true,
			WaitReady:              true,
		})
	})
}

// stopReplica returns once Dragonboat has let go of the replica's machine.
func (h *host) stopReplica(r *replica) {
	_ = h.use(func(nh *dragonboat.NodeHost) error { return nh.StopShard(uint64(r.shard.ID)) })
	_ = r.node.await(context.Background(), r.machine.isClosed)
}

// propose returns nil if the entry was refused at the door.
func (h *host) propose(r *replica, entry []byte) (request *dragonboat.RequestState) {
	session := &client.Session{ShardID: uint64(r.shard.ID), ClientID: 1, SeriesID: client.NoOPSeriesID}
	_ = h.use(func(nh *dragonboat.NodeHost) (err error) {
		request, err = nh.Propose(session, entry, requestTimeout)
		return err
	})
	return request
}

type readOutcome = dragonboat.RequestResult

// readIndex returns nil if the request was refused at the door.
func (h *host) readIndex(r *replica) (outcome <-chan readOutcome) {
	_ = h.use(func(nh *dragonboat.NodeHost) error {
		request, err := nh.ReadIndex(uint64(r.shard.ID), requestTimeout)
		if err == nil {
			outcome = request.AppliedC()
		}
		return err
	})
	return outcome
}

// deliver hands Raft messages, from a peer or made up by this member.
func (h *host) deliver(messages ...pb.Message) {
	_ = h.use(func(*dragonboat.NodeHost) error {
		h.messages(pb.MessageBatch{DeploymentId: deploymentID, BinVer: raftio.TransportBinVersion, Requests: messages})
		return nil
	})
}

func (h *host) deliverChunk(chunk pb.Chunk) error {
	return h.use(func(*dragonboat.NodeHost) error {
		if !h.chunks(chunk) {
			return errors.New("the snapshot was turned down")
		}
		return nil
	})
}

type leaderListener struct{ node *Node }

func (l leaderListener) LeaderUpdated(info raftio.LeaderInfo) {
	r := l.node.replica(ShardID(info.ShardID))
	if r == nil {
		return
	}
	r.setLeadership(leadership{MemberID(info.LeaderID), info.Term})
	if leader, known := l.node.roster().member(MemberID(info.LeaderID)); known && r.shard.ID == Root {
		l.node.log.Info("paddock: new leader", "leader", leader.Name, "term", info.Term)
	}
}

// target is a member's address as Dragonboat knows it. It never changes, and has
// the shape of a UUID because Dragonboat insists.
func target(id MemberID) string { return fmt.Sprintf("%s%012x", targetPrefix, uint64(id)) }

const targetPrefix = "00000000-0000-4000-8000-"

func targetMember(target string) (MemberID, error) {
	id, err := strconv.ParseUint(target[len(targetPrefix):], 16, 64)
	return MemberID(id), err
}

// registry derives targets instead of learning them, and gives all shards one
// queue to each peer.
type registry struct{ targets *sync.Map }

func (registry) Create(string, uint64, config.TargetValidator) (raftio.INodeRegistry, error) {
	return registry{new(sync.Map)}, nil
}

func (r registry) Resolve(_, replicaID uint64) (address, queue string, _ error) {
	cached, found := r.targets.Load(replicaID)
	if !found {
		cached, _ = r.targets.LoadOrStore(replicaID, target(MemberID(replicaID)))
	}
	return cached.(string), cached.(string), nil
}

func (registry) Add(_, _ uint64, _ string)    {}
func (r registry) Remove(_, replicaID uint64) { r.targets.Delete(replicaID) }
func (registry) RemoveShard(uint64)           {}
func (registry) Close() error                 { return nil }
