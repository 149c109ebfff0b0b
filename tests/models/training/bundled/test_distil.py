import torch

from duckrabbit.core.progress import silent
from duckrabbit.models.networks.architectures import build_network
from duckrabbit.models.networks.distilled_ensemble import DistilledEnsemble
from duckrabbit.models.training.bundled.distil import distil, teacher_logits


def test_the_student_learns_how_its_teachers_differ():
    pixels = torch.randn(256, 1, 8, 8)
    teachers = [build_network({"name": "logistic"}, (1, 8, 8), 3) for _ in range(4)]
    logits = teacher_logits(teachers, pixels, silent)
    student = DistilledEnsemble((1, 8, 8), classes=3, members=4, width=96)
    distil(student, pixels, logits, 150, silent)
    true, learnt = (
        each - each.mean(1, keepdim=True) for each in (logits, student.member_logits(pixels))
    )
    assert (learnt - true).std() < 0.5 * true.std()
