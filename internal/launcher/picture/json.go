package picture

import (
	"bufio"
	"encoding/json"
	"io"
	"strconv"

	"tutti/internal/job"
)

// WriteJSON writes the plan in the form that the manual promises, one rank at a time.
func (v View) WriteJSON(to io.Writer, settings []job.Setting) error {
	seats, hosts := make([][]job.Seat, len(v.Hosts)), make([][]byte, len(v.Hosts))
	for _, node := range v.Plan.Nodes {
		seats[node.Node] = node.Seats
		hosts[node.Node], _ = json.Marshal(v.Hosts[node.Node])
	}
	out := bufio.NewWriterSize(to, 64<<10)
	_, _ = out.WriteString(`{"ranks":[`)
	for rank, node := range v.Plan.Layout.All() {
		seat, line := seats[node][0], out.AvailableBuffer()
		if seats[node] = seats[node][1:]; rank > 0 {
			line = append(line, ',')
		}
		line = strconv.AppendInt(append(line, "\n"+`{"rank":`...), int64(rank), 10)
		line = strconv.AppendInt(append(line, `,"node":`...), int64(node), 10)
		line = append(append(line, `,"host":`...), hosts[node]...)
		line = strconv.AppendInt(append(line, `,"app":`...), int64(seat.App), 10)
		line = append(append(line, `,"cpus":"`...), seat.CPUs.String()...)
		line = strconv.AppendBool(append(line, `","bound":`...), seat.Bound)
		line = append(line, `,"gpus":[`...)
		for i, index := range gpuIndexes(v.Topologies[node], seat) {
			if i > 0 {
				line = append(line, ',')
			}
			line = strconv.AppendInt(line, int64(index), 10)
		}
		_, _ = out.Write(append(line, "]}"...))
	}
	listed, _ := json.Marshal(append([]job.Setting{}, settings...))
	_, _ = out.WriteString("\n],\"settings\":" + string(listed) + "}\n")
	return out.Flush()
}
