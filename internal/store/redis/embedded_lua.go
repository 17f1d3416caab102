package redis

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/alicebob/miniredis/v2/server"
	lua "github.com/yuin/gopher-lua"
)

// interpreter runs the embedded Redis's scripts, one at a time. miniredis would
// build a Lua state for each call, which costs several times what a script does.
// Scripts set no globals, as Redis demands, so they can share one.
type interpreter struct {
	state   *lua.LState
	scripts map[string]*lua.LFunction

	// dispatch runs a command for peer, whose replies land in replies.
	dispatch func(peer *server.Peer, args []string)
	peer     *server.Peer
	replies  bytes.Buffer
}

// keptReplyBytes bounds the buffer that one large reply leaves behind.
const keptReplyBytes = 1 << 20

func newInterpreter(dispatch func(*server.Peer, []string)) *interpreter {
	in := &interpreter{state: lua.NewState(lua.Options{SkipOpenLibs: true}), scripts: map[string]*lua.LFunction{}, dispatch: dispatch}
	in.peer = server.NewPeer(bufio.NewWriter(&in.replies))
	for _, open := range []lua.LGFunction{lua.OpenBase, lua.OpenTable, lua.OpenString, lua.OpenMath} {
		open(in.state)
	}
	in.state.SetTop(0)
	in.state.SetGlobal("redis", in.state.SetFuncs(in.state.NewTable(), map[string]lua.LGFunction{"call": in.call, "pcall": in.pcall, "status_reply": statusReply}))
	return in
}

// eval answers EVAL, whose first argument is a script, or EVALSHA, where it is a hash.
func (in *interpreter) eval(client *server.Peer, byHash bool, args []string) {
	keys := -1
	if len(args) >= 2 {
		keys, _ = strconv.Atoi(args[1])
	}
	if keys < 0 || keys > len(args)-2 {
		client.WriteError("ERR wrong number of keys")
		return
	}
	script := in.scripts[args[0]]
	if !byHash {
		var err error
		if script, err = in.state.LoadString(args[0]); err != nil {
			client.WriteError("ERR " + err.Error())
			return
		}
		hash := sha1.Sum([]byte(args[0]))
		in.scripts[hex.EncodeToString(hash[:])] = script
	} else if script == nil {
		client.WriteError("NOSCRIPT No matching script. Please use EVAL.")
		return
	}
	in.state.SetGlobal("KEYS", in.list(args[2:2+keys]))
	in.state.SetGlobal("ARGV", in.list(args[2+keys:]))
	in.state.Push(script)
	if err := in.state.PCall(0, 1, nil); err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n") // a stack trace follows
		client.WriteError(cause)
	} else {
		writeValue(client, in.state.Get(-1))
	}
	in.state.SetTop(0)
	in.state.SetGlobal("ARGV", lua.LNil)
}

func (in *interpreter) list(texts []string) *lua.LTable {
	list := in.state.CreateTable(len(texts), 0)
	for _, text := range texts {
		list.Append(lua.LString(text))
	}
	return list
}

// call is redis.call, which raises what pcall returns as {err = ...}.
func (in *interpreter) call(state *lua.LState) int {
	in.pcall(state)
	if reply, isTable := state.Get(-1).(*lua.LTable); isTable && reply.RawGetString("err") != lua.LNil {
		state.Error(reply.RawGetString("err"), 0)
	}
	return 1
}

func (in *interpreter) pcall(state *lua.LState) int {
	args := make([]string, max(state.GetTop(), 1))
	for i := range args {
		args[i] = state.CheckString(i + 1)
	}
	in.dispatch(in.peer, args)
	in.peer.Flush()
	state.Push(in.readValue())
	if in.replies.Cap() > keptReplyBytes {
		in.replies = bytes.Buffer{}
	}
	return 1
}

func statusReply(state *lua.LState) int {
	state.Push(state.NewTable())
	state.SetField(state.Get(-1), "ok", state.Get(1))
	return 1
}

// readValue takes one RESP2 value from replies, and converts it as Redis does.
func (in *interpreter) readValue() lua.LValue {
	line := in.replies.Next(bytes.IndexByte(in.replies.Bytes(), '\n') + 1)
	kind, text := line[0], line[1:len(line)-2]
	if kind == '+' || kind == '-' {
		reply, name := in.state.CreateTable(0, 1), "ok"
		if kind == '-' {
			name = "err"
		}
		reply.RawSetString(name, lua.LString(text))
		return reply
	}
	n, _ := strconv.Atoi(string(text))
	switch {
	case kind == ':':
		return lua.LNumber(n)
	case n < 0:
		return lua.LFalse
	case kind == '$':
		return lua.LString(in.replies.Next(n + 2)[:n])
	}
	list := in.state.CreateTable(n, 0)
	for range n {
		list.Append(in.readValue())
	}
	return list
}

// writeValue converts a script's result as Redis does.
func writeValue(client *server.Peer, value lua.LValue) {
	switch value := value.(type) {
	case lua.LString:
		client.WriteBulk(string(value))
	case lua.LNumber:
		client.WriteInt(int(value))
	case *lua.LTable:
		writeTable(client, value)
	default:
		if value == lua.LTrue {
			client.WriteInt(1)
		} else {
			client.WriteNull()
		}
	}
}

func writeTable(client *server.Peer, table *lua.LTable) {
	if text, failed := table.RawGetString("err").(lua.LString); failed {
		client.WriteError(string(text))
		return
	}
	if text, isStatus := table.RawGetString("ok").(lua.LString); isStatus {
		client.WriteInline(string(text))
		return
	}
	length := 0
	for table.RawGetInt(length+1) != lua.LNil {
		length++
	}
	client.WriteLen(length)
	for i := range length {
		writeValue(client, table.RawGetInt(i+1))
	}
}
