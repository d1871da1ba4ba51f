package tasks

import (
	"tutti/internal/hw/gpu"
	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// GPULists gives the variables that name the GPUs of all the tasks.
func (tasks Tasks) GPULists() job.Env {
	var envs []job.Env
	for _, spec := range tasks.Specs() {
		envs = append(envs, spec.Env)
	}
	return gpu.JoinLists(envs)
}

// AddGPUs gives the tasks' seats those of the node's GPUs that the scheduler has shown to each.
func (tasks Tasks) AddGPUs(seats []job.Seat, gpus []topo.Device) {
	for i, seat := range seats {
		seats[i].GPUs = gpu.OfTask(tasks[seat.Rank].Spec.Env, gpus)
	}
}
