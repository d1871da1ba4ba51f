.PHONY: build spank demo test test-quick test-runtimes soak bench fuzz package clean

build:
	CGO_ENABLED=0 go build -o build/ ./cmd/...

# The plug-in for plain srun. It needs the headers of the site's Slurm, which are below SLURM_PREFIX.
spank:
	mkdir -p build
	$(CC) -O2 -Wall -shared -fPIC $(SLURM_PREFIX:%=-I%/include) $(CFLAGS) -Werror=implicit-function-declaration \
		-o build/tutti.so packaging/spank.c

demo: build
	@command -v mpicc >/dev/null || scripts/install-packages gcc libc6-dev libopenmpi-dev openmpi-bin
	mpicc -o build/locality examples/locality.c
	build/tutti build/locality

test:
	scripts/install-test-deps
	scripts/run-tests all

# This needs no root and no cluster, and installs nothing.
test-quick:
	scripts/run-tests quick

# JAX, the container runtimes and real MPI packages are too large for every run.
test-runtimes:
	scripts/install-test-deps
	scripts/install-conda jax jax 'jaxlib=*=cpu*' python=3.12
	scripts/install-packages podman crun uidmap charliecloud-runtime
	scripts/install-packages gromacs hpcc lammps
	scripts/unpack-packages docker docker.io containerd runc
	CI=true CGO_ENABLED=0 go test -count=1 -timeout 30m -tags runtimes -p 1 ./test/containers ./test/hardware -run 'Container|NeedsNoWrapper'
	CI=true CGO_ENABLED=0 go test -count=1 -timeout 30m -tags runtimes ./test/debugging -run RealPackages -hang-limit 10m

soak:
	scripts/install-test-deps
	CI=true CGO_ENABLED=0 go test -count=1 -timeout 0 -v ./test/soak -run '^TestSoak$$' -soak $(or $(RUNS),1000) -seed $(or $(SEED),1)
	CI=true CGO_ENABLED=0 go test -count=1 -timeout 0 ./test/pairs -run '^TestFeaturesCompose$$' -pairs 0
	CI=true CGO_ENABLED=0 go test -count=1 -timeout 0 ./test/slurm -run 'SlurmsSignals|Trainings' -all-events -training-jobs 0
	CI=true CGO_ENABLED=0 go test -count=1 -timeout 0 ./test/debugging -run TheSummary -causes 0 -hang-limit 10m
	CI=true CGO_ENABLED=0 go test -count=1 -timeout 0 ./test/peers -run 'TheirOwnLauncher|TorchrunGives' -peer-cases 0 -peer-lines 100 -idioms 0 -torchrun-cases 0 -seed $(or $(SEED),1)
	CI=true CGO_ENABLED=0 go test -count=1 -timeout 0 ./test/recovery -run ATrainingThat -trainings $(or $(TRAININGS),30) -seed $(or $(SEED),1)
	CI=true CGO_ENABLED=0 go test -count=1 -timeout 0 -v -parallel 2 ./test/kubernetes -run InPods/Soak -kills $(or $(KILLS),60) -seed $(or $(SEED),1)

bench:
	scripts/install-test-deps
	scripts/bench

fuzz:
	scripts/fuzz

package:
	scripts/package

clean:
	rm -rf build dist
