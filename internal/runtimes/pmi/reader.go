package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// maxCommand bounds one command, a spawn with all its programs and arguments included.
const maxCommand = 4 << 20

// ErrMalformed marks bytes after which no further command can be made out.
var ErrMalformed = errors.New("malformed PMI request")

// Reader reads one rank's commands.
type Reader struct {
	in      *bufio.Reader
	version int
	budget  int
}

// NewReader returns a reader of the bytes that a rank sends.
func NewReader(in io.Reader) *Reader { return &Reader{in: bufio.NewReaderSize(in, 1024), version: 1} }

// Next returns the next command. What follows an abort is free text, so the caller stops there.
func (r *Reader) Next() (Command, error) {
	r.budget = maxCommand
	if r.version == 2 {
		return r.nextFramed()
	}
	line, err := r.filledLine()
	if err != nil {
		return Command{}, err
	}
	if strings.HasPrefix(line, "mcmd=") {
		return r.nextSpawn()
	}
	command := parseLine(line)
	if command.Name == "init" && command.Int("pmi_version") == 2 {
		r.version = 2
	}
	return command, nil
}

// filledLine returns the next line that is not empty.
func (r *Reader) filledLine() (line string, err error) {
	for line == "" && err == nil {
		line, err = r.line()
	}
	return line, err
}

func (r *Reader) line() (string, error) {
	var line []byte
	for {
		part, err := r.in.ReadSlice('\n')
		r.budget -= len(part)
		if r.budget < 0 {
			return "", fmt.Errorf("%w: longer than %d MiB", ErrMalformed, maxCommand>>20)
		}

		line = append(line, part...)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil:
			return "", err
		default:
			return string(line[:len(line)-1]), nil
		}
	}
}

// parseLine splits a PMI-1 line at spaces, except in the values that clients send with their spaces unescaped.
func parseLine(line string) Command {
	command := Command{Version: 1}
	for line = strings.TrimLeft(line, " "); line != ""; line = strings.TrimLeft(line, " ") {
		word, _, _ := strings.Cut(line, " ")
		key, _, _ := strings.Cut(word, "=")
		end := len(word)
		switch key {
		case "value", "port", "message":
			end = len(line)
		case "service":
			if end = strings.LastIndex(line, " port="); end < 0 || command.Name != "publish_name" {
				end = len(line)
			}
		}
		_, value, _ := strings.Cut(line[:end], "=")
		if line = line[end:]; key == "cmd" && command.Name == "" {
			command.Name = value
		} else {
			command.Fields = append(command.Fields, Field{key, value})
		}
	}
	return command
}

// nextSpawn reads a block for each program, since one reply answers them all.
func (r *Reader) nextSpawn() (Command, error) {
	spawn := Command{Version: 1, Name: "spawn"}
	for {
		block, err := r.nextBlock()
		if err != nil {
			return Command{}, err
		}
		spawn.Blocks = append(spawn.Blocks, block)
		if block.Int("spawnssofar") >= block.Int("totspawns") {
			return spawn, nil
		}
	}
}

// nextBlock adds a line that begins no field to the last one, since a newline within a value is sent as it is.
func (r *Reader) nextBlock() (block Command, err error) {
	var last strings.Builder
	for {
		line, err := r.line()
		if err != nil {
			return Command{}, err
		}

		key, value, isField := strings.Cut(line, "=")
		switch {
		case strings.TrimSpace(line) == "endcmd":
			return block, nil
		case isField && isSpawnKey(key):
			block.Fields = append(block.Fields, Field{key, value})
			last.Reset()
			last.WriteString(value)
		case len(block.Fields) > 0:
			last.WriteString("\n" + line)
			block.Fields[len(block.Fields)-1].Value = last.String()
		}
	}
}

func (r *Reader) nextFramed() (Command, error) {
	if start, _ := r.in.Peek(4); string(start) == "cmd=" {
		// A wrapper script has started a second program on the same socket.
		r.version = 1
		return r.Next()
	}
	var header [6]byte
	if _, err := io.ReadFull(r.in, header[:]); err != nil {
		return Command{}, err
	}
	size, err := strconv.Atoi(strings.TrimSpace(string(header[:])))
	if err != nil || size < 0 {
		return Command{}, fmt.Errorf("%w: %q is not a length", ErrMalformed, header)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r.in, body); err != nil {
		return Command{}, err
	}
	return parseFramed(body), nil
}

// parseFramed splits a PMI-2 body at single semicolons. A doubled one stands for itself.
func parseFramed(body []byte) Command {
	command := Command{Version: 2}
	var field []byte
	for i := 0; i < len(body); i++ {
		if doubled := body[i] == ';' && i+1 < len(body) && body[i+1] == ';'; doubled || body[i] != ';' {
			field = append(field, body[i])
			if doubled {
				i++
			}
			continue
		}
		key, value, _ := strings.Cut(string(field), "=")
		if field = field[:0]; key == "cmd" && command.Name == "" {
			command.Name = value
		} else {
			command.Fields = append(command.Fields, Field{key, value})
		}
	}
	return command
}
