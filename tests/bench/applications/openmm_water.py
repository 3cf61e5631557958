"""OpenMM: molecular dynamics of a box of water, with particle mesh Ewald electrostatics."""

import numpy as np
import openmm
from application import parse, report_rate
from openmm import app, unit

arguments = parse(__doc__, "side of the box in nanometres, from 1.3", 6.0)
side = arguments.size
steps = 500 if side >= 3 else 4

forces = app.ForceField("tip3p.xml")
box = app.Modeller(app.Topology(), [])
box.addSolvent(forces, boxSize=openmm.Vec3(side, side, side))
system = forces.createSystem(
    box.topology,
    nonbondedMethod=app.PME,
    nonbondedCutoff=min(0.9, 0.46 * side) * unit.nanometer,
    constraints=app.HBonds,
)
integrator = openmm.VerletIntegrator(0.5 * unit.femtosecond)
platform = openmm.Platform.getPlatformByName("OpenCL")
context = openmm.Context(system, integrator, platform)
print("DEVICE", platform.getPropertyValue(context, "DeviceName"))
context.setPositions(box.positions)


def report(when):
    state = context.getState(getEnergy=True, getForces=True)
    energy = state.getPotentialEnergy().value_in_unit(unit.kilojoule_per_mole)
    force = state.getForces(asNumpy=True).value_in_unit(unit.kilojoule_per_mole / unit.nanometer)
    print(f"RESULT {when} energy {energy:.5g} force {np.linalg.norm(force):.4g}", flush=True)


def step():
    integrator.step(steps)
    context.getState(getPositions=True)


# Sums in another order soon give another trajectory, so only its start can be compared.
report("at the start")
integrator.step(4)
report("after 4 steps")
step()
report_rate(step, "steps/s", arguments.seconds, steps)
