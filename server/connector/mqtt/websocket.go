package mqtt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/gorilla/websocket"
)

// So many pieces of so many bytes are read ahead.
const piecesAhead, pieceBytes = 2048, 4 << 10

// webSocket is a stream of bytes in binary frames. Brokers send a frame for each message, so
// it reads ahead: one Read, and so one commit, then takes all that have arrived.
type webSocket struct {
	*websocket.Conn
	// pieces is closed once err is set.
	pieces chan []byte
	err    error
	rest   []byte
}

func dialWebSocket(ctx context.Context, config Config) (net.Conn, error) {
	dialer := websocket.Dialer{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: config.TLS, HandshakeTimeout: config.Timeout, Subprotocols: []string{"mqtt"},
	}
	conn, response, err := dialer.DialContext(ctx, config.WebSocket, nil)
	if response != nil {
		response.Body.Close()
	}
	if errors.Is(err, websocket.ErrBadHandshake) && response != nil {
		return nil, fmt.Errorf("the broker answered %d instead of opening a WebSocket; check the URL's path", response.StatusCode)
	} else if err != nil {
		return nil, err
	}
	w := &webSocket{Conn: conn, pieces: make(chan []byte, piecesAhead)}
	go w.readAhead()
	return w, nil
}

func (w *webSocket) readAhead() {
	defer close(w.pieces)
	buffer := make([]byte, pieceBytes)
	for w.err == nil {
		var frame io.Reader
		for _, frame, w.err = w.NextReader(); w.err == nil; {
			n, err := frame.Read(buffer)
			if n > 0 {
				w.pieces <- bytes.Clone(buffer[:n])
			}
			if errors.Is(err, io.EOF) {
				break
			}
			w.err = err
		}
	}
}

func (w *webSocket) Read(b []byte) (n int, err error) {
	for n < len(b) && (n == 0 || len(w.rest)+len(w.pieces) > 0) {
		if len(w.rest) == 0 {
			if w.rest = <-w.pieces; w.rest == nil {
				return 0, w.err
			}
		}
		copied := copy(b[n:], w.rest)
		n, w.rest = n+copied, w.rest[copied:]
	}
	_ = w.SetReadDeadline(time.Time{}) // it was for this call, not for reading ahead
	return n, nil
}

func (w *webSocket) Write(b []byte) (int, error) {
	return len(b), w.WriteMessage(websocket.BinaryMessage, b)
}

func (w *webSocket) SetDeadline(t time.Time) error { return w.NetConn().SetDeadline(t) }

func (w *webSocket) Close() error {
	err := w.Conn.Close()
	for more := true; more; {
		_, more = <-w.pieces
	}
	return err
}
