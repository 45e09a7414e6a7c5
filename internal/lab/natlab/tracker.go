package natlab

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// trackerScript takes a port, and for TLS a certificate and its key. The package's own command needs a native
// module, and its server has no TLS, so this gives it the connections of one that has.
const trackerScript = `
import Server from 'bittorrent-tracker/server'
import { WebSocketServer } from 'ws'
import fs from 'node:fs'
import http from 'node:http'
import https from 'node:https'
const [port, cert, key] = process.argv.slice(1)
const tracker = new Server({ udp: false, http: false, ws: false, stats: false })
const server = cert ? https.createServer({ cert: fs.readFileSync(cert), key: fs.readFileSync(key) }) : http.createServer()
new WebSocketServer({ server }).on('connection', (socket, request) => {
  socket.upgradeReq = request
  tracker.onWebSocketConnection(socket)
})
server.listen(Number(port), () => console.log('ready'))
`

// ErrNoTracker is wrapped when the tracker is not installed.
var ErrNoTracker = errors.New("npm's bittorrent-tracker is not installed; scripts/setup test installs it")

// Tracker starts WebTorrent's own tracker on the server, and returns its URL once it listens. root is the
// project's folder. With the files of a certificate and its key, it speaks TLS.
func (l *Lab) Tracker(root string, port int, certAndKey ...string) (url string, p *Process, err error) {
	cmd := exec.Command("node", append([]string{"--input-type=module", "-e", trackerScript, strconv.Itoa(port)}, certAndKey...)...)
	cmd.Dir = filepath.Join(root, "build", "tracker")
	if _, err := os.Stat(filepath.Join(cmd.Dir, "node_modules", "bittorrent-tracker")); err != nil {
		return "", nil, fmt.Errorf("%w: %w", ErrNoTracker, err)
	}
	out, stdout, err := os.Pipe()
	if err != nil {
		return "", nil, err
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr = stdout, os.Stderr
	p, err = l.Server.Start(cmd)
	if err = errors.Join(err, stdout.Close(), out.SetReadDeadline(time.Now().Add(runTimeout))); err != nil {
		return "", nil, err
	}
	if !bufio.NewScanner(out).Scan() {
		return "", nil, errors.Join(errors.New("the tracker did not start"), p.Kill())
	}
	if url = fmt.Sprintf("ws://%s:%d", ServerIP, port); len(certAndKey) > 0 {
		url = "wss" + url[2:]
	}
	return url, p, nil
}
