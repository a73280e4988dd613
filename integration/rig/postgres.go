package rig

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

// nobody is the account that runs PostgreSQL for root, whom it refuses.
const nobody = 65534

// PostgresServer is a running PostgreSQL with an empty database.
type PostgresServer struct {
	*Process
	// URL is "postgres://feedd:PASSWORD@ADDR/postgres?sslmode=disable".
	URL, Addr, Password string
	bin, dir            string
}

// Postgres starts a server that asks for a password, and waits until it takes queries.
func Postgres(t testing.TB) *PostgresServer {
	t.Helper()
	s := &PostgresServer{Addr: FreeAddr(t), Password: "pg-secret-4711", bin: postgresPrograms(t)}
	s.URL = "postgres://feedd:" + s.Password + "@" + s.Addr + "/postgres?sslmode=disable"
	// The folders of t.TempDir have a parent that no other account may enter.
	dir, err := os.MkdirTemp("", "feedd-postgres-") //nolint:usetesting
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s.dir = dir
	require.NoError(t, os.WriteFile(filepath.Join(dir, "password"), []byte(s.Password), 0o644))
	if os.Getuid() == 0 {
		require.NoError(t, os.Chown(dir, nobody, nobody))
	}
	output, err := s.command("initdb", "--pgdata=data", "--username=feedd", "--pwfile=password", "--auth=scram-sha-256",
		"--encoding=UTF8", "--locale=C", "--no-sync").CombinedOutput()
	require.NoError(t, err, "%s", output)
	s.Restart(t)
	return s
}

// postgresPrograms prefers the system's PostgreSQL under root, since the tools may lie in a home folder closed to others.
func postgresPrograms(t testing.TB) string {
	t.Helper()
	if system, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(system) > 0 && os.Getuid() == 0 {
		return filepath.Dir(system[len(system)-1])
	}
	return filepath.Dir(Tool(t, "initdb"))
}

func (s *PostgresServer) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(s.bin, program), args...)
	command.Dir = s.dir
	if os.Getuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return command
}

// Crash ends the server and its backends without a checkpoint, so that the next start replays its log.
func (s *PostgresServer) Crash() {
	s.Signal(syscall.SIGQUIT)
	<-s.Exited()
}

// Restart crashes the server if it runs, and starts it again on the same port and data.
func (s *PostgresServer) Restart(t testing.TB) {
	t.Helper()
	if s.Process != nil {
		s.Crash()
	}
	host, port, err := net.SplitHostPort(s.Addr)
	require.NoError(t, err)
	s.Process = Start(t, s.command("postgres", "-D", "data", "-h", host, "-p", port, "-k", "", "-F", "-c", "shared_buffers=32MB"))
	t.Cleanup(s.Crash)
	s.Await(t, func() error {
		conn, err := pgconn.Connect(context.Background(), s.URL)
		if err != nil {
			return err
		}
		return conn.Close(context.Background())
	})
}

// Command returns the command that has the server's own client run statements, and print bare rows.
func (s *PostgresServer) Command(statements ...string) *exec.Cmd {
	args := []string{"--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1", s.URL}
	for _, statement := range statements {
		args = append(args, "--command", statement)
	}
	return exec.Command(filepath.Join(s.bin, "psql"), args...)
}
