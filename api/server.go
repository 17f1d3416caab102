package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// Timeouts for slow clients. None bounds a handler's own work or a whole reply,
// so an audit or an export takes as long as it needs.
const (
	headerTimeout = 10 * time.Second
	// readTimeout is for a whole request: 32 MiB needs about 2 Mbit/s.
	readTimeout = 2 * time.Minute
	idleTimeout = 2 * time.Minute
	// A client must take each writeStep bytes of a reply within stallTimeout.
	stallTimeout = 30 * time.Second
	writeStep    = 64 << 10

	maxHeaderBytes = 256 << 10
)

// Server is a bound address, and the HTTP server behind it.
type Server struct {
	listener net.Listener
	http     *http.Server
	scheme   string
}

// Listen binds address. With certFile and keyFile, which are PEM, it serves TLS.
func Listen(address, certFile, keyFile string, log *slog.Logger) (*Server, error) {
	s := &Server{scheme: "http", http: &http.Server{
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		// These are clients' faults, such as a failed handshake, and can be many.
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		// HTTP/1.1 only: under HTTP/2 a client can stall one reply while the
		// connection moves, which stallTimeout would not see.
		Protocols: new(http.Protocols),
	}}
	s.http.Protocols.SetHTTP1(true)
	if (certFile == "") != (keyFile == "") {
		return nil, errors.New("--tls-cert and --tls-key go together; give both or neither")
	}
	if certFile != "" {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("load --tls-cert and --tls-key: %w", err)
		}
		s.scheme = "https"
		s.http.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	s.listener = stallListener{listener, stallTimeout}
	return s, nil
}

// URL is the server's address, with the port that it really has.
func (s *Server) URL() string { return s.scheme + "://" + s.listener.Addr().String() }

// Loopback reports whether only this machine can connect.
func (s *Server) Loopback() bool { return s.listener.Addr().(*net.TCPAddr).IP.IsLoopback() }

// Serve answers requests, and returns nil once Shutdown is called.
func (s *Server) Serve(handler http.Handler) error {
	s.http.Handler = handler
	var err error
	if s.scheme == "https" {
		err = s.http.ServeTLS(s.listener, "", "")
	} else {
		err = s.http.Serve(s.listener)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// Shutdown frees the address and waits for the requests in progress. When ctx
// ends it cuts them off, and returns ctx's error. It is safe without Serve, and twice.
func (s *Server) Shutdown(ctx context.Context) error {
	err := s.http.Shutdown(ctx)
	_ = s.http.Close()
	_ = s.listener.Close()
	return err
}

// stallListener's connections fail a write that the client has stopped reading.
type stallListener struct {
	net.Listener
	timeout time.Duration
}

func (l stallListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return stallConn{conn, l.timeout}, nil
}

type stallConn struct {
	net.Conn
	timeout time.Duration
}

func (c stallConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		if err = c.SetWriteDeadline(time.Now().Add(c.timeout)); err == nil {
			var n int
			n, err = c.Conn.Write(p[written:min(len(p), written+writeStep)])
			written += n
		}
	}
	return written, err
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c stallConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }
