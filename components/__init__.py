"""KFP components. Each body calls one stage function, so the image needs only the installed package."""

from kfp import dsl

# The image is a placeholder: each pipeline takes its own as parameters. Previews would copy users' rows into KFP.
stage = dsl.component(base_image="flexjudge", install_kfp_package=False, artifact_previews=False)
