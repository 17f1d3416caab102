package testenv

import (
	"io"
	"math/rand/v2"
	"net"
	"strconv"
)

// FreeAddr gives a loopback address that stays reserved until the test ends,
// even while its server is down.
func FreeAddr(t T) string {
	t.Helper()
	addr, reservation := reserveAddr(t)
	t.Cleanup(func() { _ = reservation.Close() })
	return addr
}

// reserveAddr picks a port below the range of outgoing connections, and holds
// the UDP port of the same number as a lock against other test processes.
func reserveAddr(t T) (addr string, reservation io.Closer) {
	t.Helper()
	Eventually(t, "a free port", func() error {
		addr = net.JoinHostPort("127.0.0.1", strconv.Itoa(12000+rand.IntN(20000)))
		lock, err := net.ListenPacket("udp", addr)
		if err != nil {
			return err
		}
		probe, err := net.Listen("tcp", addr)
		if err != nil {
			_ = lock.Close()
			return err
		}
		reservation = lock
		return probe.Close()
	})
	return addr, reservation
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// dial checks that something listens, with none of a client's retries or logs.
func dial(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}
