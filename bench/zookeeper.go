package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/paddock/paddock/bench/internal/load"
)

const (
	zookeeperJar = "/usr/share/java/zookeeper.jar"
	loggerJar    = "/usr/share/java/slf4j-simple.jar"
)

// zookeeperConfig keeps fsync on, and peers in plain text. A follower gives up on
// a silent leader after tickTime * syncLimit: here one second, like etcd, where the
// sample configuration has ten. The admin server is off, since it costs memory.
const zookeeperConfig = `tickTime=200
syncLimit=5
initLimit=150
maxSessionTimeout=30000
maxClientCnxns=0
admin.enableServer=false
4lw.commands.whitelist=srvr
clientPortAddress=127.0.0.1
`

func findZooKeeper() error {
	_, noJava := exec.LookPath("java")
	_, noJar := os.Stat(zookeeperJar)
	if err := errors.Join(noJava, noJar); err != nil {
		return fmt.Errorf("%w\nInstall ZooKeeper with `sudo apt-get install zookeeper`, or leave it out with -systems paddock,etcd", err)
	}
	return nil
}

// configureZooKeeper prepares the servers' directories. Each server takes two of
// the addresses, for its peers and for elections.
func configureZooKeeper(members []*member, addrs []string) error {
	config := zookeeperConfig
	for i := range members {
		config += fmt.Sprintf("server.%d=%s:%s\n", i+1, addrs[2*i], port(addrs[2*i+1]))
	}
	for i, m := range members {
		dir := m.setup.Dir
		err := errors.Join(
			os.Mkdir(dir, 0o700),
			os.WriteFile(filepath.Join(dir, "myid"), fmt.Append(nil, i+1), 0o600),
			os.WriteFile(filepath.Join(dir, "zoo.cfg"), fmt.Appendf(nil, "%sdataDir=%s\nclientPort=%s\n", config, dir, port(m.setup.Addr)), 0o600),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

func port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// spawnZooKeeper starts a server with the heap limit of upstream's start-up
// script. Without one, the JVM would size its heap by the machine's memory.
func spawnZooKeeper(setup load.Setup) (*process, error) {
	return spawn(setup.Dir, "server", "java", "-Xmx1000m",
		"-XX:+PerfDisableSharedMem", // a killed JVM would leave its counters in a file
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"-cp", zookeeperJar+":"+loggerJar,
		"org.apache.zookeeper.server.quorum.QuorumPeerMain", "zoo.cfg")
}
