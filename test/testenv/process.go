package testenv

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/stretchr/testify/require"
)

// Process is a program that can be started, killed, paused and started again.
// It never outlives the test process, however that one ends.
type Process struct {
	// Args holds the program and its arguments, and Env its whole environment
	// (nil inherits ours). Both may change between starts.
	Args, Env []string

	t       T
	logPath string

	mu       sync.Mutex
	child    *os.Process // nil unless running
	watchdog *watchdog
	exitCode int
	paused   atomic.Bool
}

// NewProcess describes a program whose output is appended to logPath. The
// caller starts it, and kills it when done.
func NewProcess(t T, logPath string, args ...string) *Process {
	return &Process{t: t, logPath: logPath, Args: args}
}

// Start runs the program, without waiting for it to be ready.
func (p *Process) Start() {
	p.t.Helper()
	require.False(p.t, p.Running(), "%s is already running", p.Args[0])
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(p.t, err)
	defer log.Close()

	cmd := exec.Command(p.Args[0], p.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = p.Env, log, log
	require.NoError(p.t, cmd.Start())

	p.mu.Lock()
	defer p.mu.Unlock()
	p.child = cmd.Process
	p.paused.Store(false)
	p.watchdog = atExit(p.t, `kill -9 "$1"`, strconv.Itoa(p.child.Pid))
}

// Await waits until ready returns nil, and fails at once if the program exits.
func (p *Process) Await(ready func() error) {
	p.t.Helper()
	Eventually(p.t, p.Args[0]+" to start", func() error {
		err := ready()
		if err != nil && !p.Running() {
			require.FailNow(p.t, "exited while starting", "%s\n%s", strings.Join(p.Args, " "), p.Log())
		}
		return err
	})
}

// Running reports whether the program has been started and has not exited.
func (p *Process) Running() bool { return p.Pid() != 0 }

// Pid is the process id, or 0 if the program is not running.
func (p *Process) Pid() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.child == nil {
		return 0
	}
	// Polling in place of a goroutine in Wait keeps leak checks quiet.
	var status syscall.WaitStatus
	if pid, _ := syscall.Wait4(p.child.Pid, &status, syscall.WNOHANG|syscall.WUNTRACED, nil); pid != p.child.Pid {
		return p.child.Pid
	} else if !status.Exited() && !status.Signaled() {
		p.paused.Store(true)
		return pid
	}
	p.watchdog.dismiss()
	_ = p.child.Release()
	p.child, p.exitCode = nil, status.ExitStatus()
	return 0
}

// Wait waits for the program to exit and gives its code, or -1 after a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	Eventually(p.t, p.Args[0]+" to exit", func() error {
		if p.Running() {
			return errors.New("still running")
		}
		return nil
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.exitCode
}

// Signal sends sig if the program is running.
func (p *Process) Signal(sig syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.child != nil {
		_ = p.child.Signal(sig)
	}
}

// Kill is kill -9. It returns once the program is gone.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Terminate sends SIGTERM and gives the exit code.
func (p *Process) Terminate() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	p.Resume()
	return p.Wait()
}

// Pause freezes the program. Its connections stay open and get no answer.
func (p *Process) Pause() {
	p.t.Helper()
	p.Signal(syscall.SIGSTOP)
	// On a busy machine, some threads go on answering for a moment.
	Eventually(p.t, p.Args[0]+" to stop", func() error {
		if p.Running() && !p.paused.Load() {
			return errors.New("still running")
		}
		return nil
	})
}

// Resume undoes Pause.
func (p *Process) Resume() {
	p.Signal(syscall.SIGCONT)
	p.paused.Store(false)
}

// Log is all that the program has printed, over all its starts.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logPath)
	return string(text)
}

// watchdog is a shell that runs a command once its input closes, which the
// kernel sees to even when the test process is killed.
type watchdog struct {
	shell *exec.Cmd
	input io.Closer
}

func atExit(t T, command string, args ...string) *watchdog {
	t.Helper()
	script := `trap '' INT TERM HUP; read -r line; ` + command
	shell := exec.Command("/bin/sh", append([]string{"-c", script, "watchdog"}, args...)...)
	input, err := shell.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, shell.Start())
	return &watchdog{shell: shell, input: input}
}

func (w *watchdog) dismiss() {
	_ = w.shell.Process.Kill()
	_ = w.shell.Wait()
}

// sweepers are kept reachable: a collected pipe would close, and set them off.
var sweepers sync.Map

// SharedDir makes a folder that is removed just after the test process ends.
func SharedDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "rollupd-test-")
	require.NoError(t, err)
	// The pause lets the other watchdogs kill whatever writes there.
	sweepers.Store(dir, atExit(t, `sleep 1; rm -rf "$1"`, dir))
	return dir
}
