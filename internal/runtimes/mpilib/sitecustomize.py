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

# These name the code with which an outermost frame runs the program.
MAIN_CODE = ("<module>", "_run_module_as_main")


class Ending(object):
    """Holds what is known of the program's end."""

    # A SystemExit has left the program.
    exited = False
    # The notice has been given, or Python is taking itself apart.
    settled = False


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


def watch_unwinding():
    """Sees every exception that leaves the program, in Python 3.12 and later."""
    def unwound(code, offset, error):
        # This is called for each frame that any exception leaves, even once sys has been emptied.
        exits = isinstance(error, SystemExit)
        if not exits and code.co_name not in MAIN_CODE or sys._getframe(1).f_back is not None:
            return

        if exits and (code.co_name in MAIN_CODE or code is getattr(sys.excepthook, "__code__", None)):
            note_exit(error.code)
        if not exits and sys.excepthook is sys.__excepthook__:  # Another hook may choose the status.
            give_notice(status_after(error))

    tool, event = sys.monitoring.OPTIMIZER_ID, sys.monitoring.events.PY_UNWIND
    if sys.monitoring.get_tool(tool) is None:
        sys.monitoring.use_tool_id(tool, "tutti")
        sys.monitoring.register_callback(tool, event, unwound)
        sys.monitoring.set_events(tool, event)


class ExitWitness(object):
    """Lives as long as a SystemExit. One that nobody catches is dropped while no Python code runs."""

    def __init__(self, code):
        self.code = code

    def __del__(self, frame=sys._getframe, ending=Ending):
        if frame().f_back is None and not ending.settled:
            note_exit(self.code)

    def __reduce__(self):
        return int, ()  # A worker process may pickle its SystemExit.


def witnessed(error):
    error._tutti = ExitWitness(error.code)
    return error


class StandIn(object):
    """Replaces a function of sys before Python 3.12. A function would become a method of a class that holds it."""

    def __init__(self, real):
        self.real = real
        self.__module__, self.__name__, self.__doc__ = "sys", real.__name__, real.__doc__

    def __reduce__(self):
        return self.__name__


class Exit(StandIn):
    def __call__(self, *status):
        try:
            self.real(*status)
        except SystemExit as error:
            witnessed(error)
            raise


class Excepthook(StandIn):
    def __call__(self, kind, error, traceback):
        self.real(kind, error, traceback)
        if running_mpi() and uncaught_exception() is not None:
            give_notice(status_after(error))


def replace_functions():
    sys.exit = Exit(sys.exit)
    if "_sitebuiltins" in sys.modules:  # This is where exit and quit look the name up.
        sys.modules["_sitebuiltins"].SystemExit = lambda code: witnessed(SystemExit(code))

    # Libraries compare these two, to tell whether the program has a hook of its own.
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = sys.__excepthook__ = Excepthook(sys.excepthook)


def uncaught_exception():
    """Returns the exception that has ended the program, or None. Debuggers and test runners set last_value too."""
    traceback = getattr(sys, "last_traceback", None)
    if traceback is None:
        return None

    import opcode
    frame = traceback.tb_frame
    last_step = opcode.opname[bytearray(frame.f_code.co_code)[frame.f_lasti]]
    if frame.f_back is not None or frame.f_code.co_name not in MAIN_CODE or "RETURN" in last_step:
        return None
    return sys.last_value


def status_after(error):
    return 130 if isinstance(error, KeyboardInterrupt) else 1


def note_exit(code):
    if Ending.exited:  # This one was being handled when the program raised the last.
        return
    Ending.exited = True

    status = code & 0xFF if isinstance(code, int) else 1
    if code is not None and status != 0:
        give_notice(status)


def give_notice(status):
    """Has tutti end the job, if all other ranks come to wait for this one. They may still have work to finish.

    It comes as early as it can, since the program's exit functions and destructors may wait for other ranks too.
    """
    if Ending.settled or not running_mpi():
        return
    Ending.settled = True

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


def running_mpi():
    """Returns mpi4py's module if this process has begun MPI, has not ended it, and is tutti's to watch."""
    mpi = sys.modules.get("mpi4py.MPI")
    if not hasattr(mpi, "__file__") or os.getpid() != PID or decides_for_itself():
        return None
    return mpi if mpi.Is_initialized() and not mpi.Is_finalized() else None


def at_exit():
    """Runs after the program's own exit functions, since it is registered first."""
    mpi = running_mpi()
    error = uncaught_exception() if mpi and not Ending.exited else None
    if error is not None:
        give_notice(status_after(error))
    Ending.settled = True
    if error is None or isinstance(error, KeyboardInterrupt):
        return

    # A job of one rank may finalize, since only ranks that it has spawned can be waiting.
    if mpi.COMM_WORLD.Get_size() > 1 or mpi.Comm.Get_parent() != mpi.COMM_NULL:
        flush_c_streams()
        codecs.register(LastExit())


restore_paths()
atexit.register(at_exit)
if hasattr(sys, "monitoring"):
    watch_unwinding()
else:
    replace_functions()

# The user's own sitecustomize takes this module's place. If there is none, Python expects the ImportError.
# Python 2 would empty a module to which nothing refers.
at_exit.module = sys.modules.pop("sitecustomize")
import sitecustomize
