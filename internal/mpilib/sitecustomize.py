"""Keeps a failing mpi4py rank from hanging its job. tutti puts this file's folder on PYTHONPATH.

At exit mpi4py calls MPI_Finalize, however the program has ended, and waits there for ranks that wait for this one.
Every Python that a job starts reads this file, so it must also be valid in version 2.
"""
import atexit
import codecs
import os
import sys

# tutti ends its entry of PYTHONPATH with a slash where the variable had no value.
FOLDER = os.path.dirname(__file__)
STAND_IN = FOLDER + "/"

PID = os.getpid()
RANK = os.environ.get("TUTTI_RANK", "")
JOB, _, NOTICES = os.environ.get("TUTTI_EXIT_NOTICE", "").partition(":")

# This holds the code of the SystemExit that ends the program, once there is one.
exit_codes = []


def restore_paths():
    """Gives the program the sys.path and PYTHONPATH that it would have had without tutti."""
    given = os.environ.get("PYTHONPATH", "")
    entries = ["" if entry == STAND_IN else entry for entry in given.split(":") if entry != FOLDER]
    own = ":".join(entries)

    place = [os.path.abspath(entry) for entry in sys.path].index(os.path.abspath(FOLDER))
    del sys.path[place]
    if own and STAND_IN in given.split(":") and os.getcwd() not in sys.path[:place]:
        # A wrapper's PYTHONPATH=lib:$PYTHONPATH would have left an empty entry, which means the working directory.
        sys.path.insert(place, os.getcwd())

    if own:
        os.environ["PYTHONPATH"] = own
    else:
        os.environ.pop("PYTHONPATH", None)
    # This Python may be a wrapper itself, so the programs that it starts still inherit the folder.
    os.putenv("PYTHONPATH", given)


def is_main(code):
    """Tells the code with which an outermost frame runs the program."""
    return code.co_name in ("<module>", "_run_module_as_main")


def watch_unwinding():
    """Sees every SystemExit that leaves the program, in Python 3.12 and later."""
    def unwound(code, offset, error):
        if not isinstance(error, SystemExit) or sys._getframe(1).f_back is not None:
            return
        if is_main(code) or code is getattr(sys.excepthook, "__code__", None):
            exit_codes.append(error.code)

    tool, event = sys.monitoring.OPTIMIZER_ID, sys.monitoring.events.PY_UNWIND
    if sys.monitoring.get_tool(tool) is None:
        sys.monitoring.use_tool_id(tool, "tutti")
        sys.monitoring.register_callback(tool, event, unwound)
        sys.monitoring.set_events(tool, event)


class ExitWitness(object):
    """Lives as long as a SystemExit. One that nobody catches is dropped while no Python code runs."""

    def __init__(self, code):
        self.code = code

    def __del__(self, frame=sys._getframe, note=exit_codes.append):
        if frame().f_back is None:
            note(self.code)

    def __reduce__(self):
        return int, ()  # A worker process may pickle its SystemExit.


def witnessed(error):
    error._tutti = ExitWitness(error.code)
    return error


class Exit(object):
    """Stands in for sys.exit before Python 3.12. As a function, it would become a method of a class that holds it."""

    __module__, __name__ = "sys", "exit"
    real = sys.exit

    def __call__(self, *status):
        try:
            self.real(*status)
        except SystemExit as error:
            witnessed(error)
            raise

    def __reduce__(self):
        return "exit"


def watch_exit_functions():
    sys.exit = Exit()
    if "_sitebuiltins" in sys.modules:  # This is where exit and quit look the name up.
        sys.modules["_sitebuiltins"].SystemExit = lambda code: witnessed(SystemExit(code))


def uncaught_exception():
    """Returns the exception that has ended the program, or None. Debuggers and test runners set last_value too."""
    traceback = getattr(sys, "last_traceback", None)
    if traceback is None:
        return None

    import opcode
    frame = traceback.tb_frame
    last_step = opcode.opname[bytearray(frame.f_code.co_code)[frame.f_lasti]]
    if frame.f_back is not None or not is_main(frame.f_code) or "RETURN" in last_step:
        return None
    return sys.last_value


def status_of(code):
    if code is None:
        return 0
    return code & 0xFF if isinstance(code, int) else 1


def give_notice(status):
    """Has tutti end the job, if all other ranks come to wait for this one. They may still have work to finish."""
    try:
        pipe = os.open(NOTICES, os.O_WRONLY | os.O_NONBLOCK)
        os.write(pipe, ("%s %s %d\n" % (JOB, RANK, status)).encode())
        os.close(pipe)
    except OSError:
        pass  # The launch has ended, or this process cannot see its files.


class LastExit(object):
    """Exits with 1 when it is dropped.

    Python keeps a search function for codecs until it has closed the program's files, and drops it before mpi4py
    calls MPI_Finalize.
    """

    def __call__(self, encoding):
        return None

    def __del__(self, leave=os._exit):
        leave(1)


def flush_c_streams():
    try:
        import ctypes
    except ImportError:
        return
    ctypes.CDLL(None).fflush(None)


def decides_for_itself():
    """Tells an interactive session, and a program that runs under mpi4py's own handling of failures."""
    main = getattr(sys.modules.get("__main__"), "__spec__", None)
    interactive = sys.flags.inspect or os.environ.get("PYTHONINSPECT") or hasattr(sys, "ps1")
    return interactive or "mpi4py.run" in sys.modules or getattr(main, "name", None) == "mpi4py.run"


def at_exit():
    """Runs after the program's own exit functions, since it is registered first."""
    mpi = sys.modules.get("mpi4py.MPI")
    if not hasattr(mpi, "__file__") or os.getpid() != PID or decides_for_itself():
        return
    if not mpi.Is_initialized() or mpi.Is_finalized():
        return

    if exit_codes:
        status = status_of(exit_codes[0])
        if status != 0:
            give_notice(status)
        return

    error = uncaught_exception()
    if error is None:
        return
    if isinstance(error, KeyboardInterrupt):
        give_notice(130)
    elif mpi.COMM_WORLD.Get_size() == 1 and mpi.Comm.Get_parent() == mpi.COMM_NULL:
        give_notice(1)  # Only ranks that it has spawned can be waiting.
    else:
        flush_c_streams()
        codecs.register(LastExit())


restore_paths()
atexit.register(at_exit)
if hasattr(sys, "monitoring"):
    watch_unwinding()
else:
    watch_exit_functions()

# The user's own sitecustomize takes this module's place. If there is none, Python expects the ImportError.
# Python 2 would empty a module to which nothing refers.
at_exit.module = sys.modules.pop("sitecustomize")
import sitecustomize
