package rankcmd

import (
	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
)

func addContainerSettings(b *builder) error {
	if len(b.recipe.ContainerSettings) > 0 {
		b.Env = mpilib.Add(b.Env, b.recipe.ContainerSettings)
	}
	return nil
}

func addPMIx(b *builder) error {
	server := b.node.PMIx()
	if server == nil {
		return nil
	}

	contact, err := server.Admit(b.rank.Proc)
	if err != nil {
		return err
	}
	b.Env = b.Env.With(contact.Without(b.Env.Has))
	return nil
}

// addIdentity tells the rank who it is, under the names that the users of each launcher read.
func addIdentity(b *builder) error {
	rank, settings := b.rank, b.node.Setup.Settings
	identity := rank.identity()

	own := append(identity.Variables(), rank.PMI...)
	if settings.Dialect.HydraNames {
		own = own.Without(mpilib.OfOpenMPI)
	}
	if settings.Dialect.PALSNames {
		own = append(own, identity.PALSVariables()...)
	}
	own = append(own, identity.Corrections(b.Env)...)

	b.Env = b.Env.With(own)
	return nil
}

// addPALS leads Cray MPICH to its launch file.
func addPALS(b *builder) error {
	variables := b.node.PALS.Variables(b.rank.Proc.Job, b.Env, b.rank.identity())
	if variables != nil {
		b.Env = b.Env.With(variables)
	}
	return nil
}

// addFramework also chooses the rank's GPUs, since a framework picks its own among those of the whole node.
func addFramework(b *builder) error {
	kind := b.node.Setup.Settings.Framework
	if kind == "" || b.rank.Proc.Job != job.First {
		return nil
	}

	variables, gpus := b.rank.Group().Rank(kind, b.rank.Local, b.recipe.Env)
	b.Env, b.gpus = b.Env.With(variables), gpus
	return nil
}

func addSlingshot(b *builder) error {
	if b.node.Setup.Settings.Slingshot.Mode != job.SlingshotByHand {
		b.Env = b.node.WithCredentials(b.Env)
	}

	nic := b.node.NearestNIC(b.rank.Seats, b.rank.Local)
	if nic != "" {
		b.Env = mpilib.Add(b.Env, job.Env{"FI_CXI_DEVICE_NAME=" + nic})
	}
	return nil
}

func confineToGPUs(b *builder) error {
	b.Env = b.node.ConfineToGPUs(b.Env, b.gpus)
	return nil
}

func forwardIntoContainer(b *builder) error {
	b.Env = b.node.Forwarder.Forward(b.recipe, b.Env)
	return nil
}
