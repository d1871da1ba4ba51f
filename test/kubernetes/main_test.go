// Package kubernetes runs tutti in the pods of a real cluster.
package kubernetes

import (
	"testing"

	. "tutti/test/harness"
)

func TestMain(m *testing.M) { Main(m) }

// TestInPods has all tests share one cluster, each in a namespace of its own.
func TestInPods(t *testing.T) {
	cluster := NewKubernetes(t)
	for name, test := range map[string]func(Kubernetes){
		"TheExampleRunsOpenMPI":                  theExampleRuns(OpenMPI4),
		"TheExampleRunsMPICH":                    theExampleRuns(MPICH5),
		"TorchrunsLineInEachPod":                 torchrunsLineInEachPod,
		"MPICH40Finalizes":                       mpich40Finalizes,
		"ACrashOnIndex1IsExplainedByIndex0":      aCrashOnIndex1IsExplainedByIndex0,
		"TheVerdictOutlastsALostPod":             theVerdictOutlastsALostPod,
		"APlainBackoffLimitDeletesIndex0":        aPlainBackoffLimitDeletesIndex0,
		"TheProfileIsEnforced":                   theProfileIsEnforced,
		"OperatorWithOpenMPI":                    operatorWithOpenMPI,
		"OperatorWithIntelMPI":                   operatorWithIntelMPI,
		"OperatorWithMPICHAndALauncherThatWorks": operatorWithMPICHAndALauncherThatWorks,
		"OnlyAPodWaitsAndNotForEver":             onlyAPodWaitsAndNotForEver,
		"AReadOnlyRootIsEnough":                  aReadOnlyRootIsEnough,
		"TheTerminationLogHasEachVerdict":        theTerminationLogHasEachVerdict,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(cluster.Restricted(t))
		})
	}
	t.Run("Soak", func(t *testing.T) {
		t.Parallel()
		soak(t, cluster)
	})
}
